/* The threads that take locks, as the reader knows them: what each holds, and what it adds up. */
#ifndef SOURCE_LOCKS_LOCKERS_H
#define SOURCE_LOCKS_LOCKERS_H

#include "source/locks/waits.h"

struct hold {
    struct lock *lock;
    uint64_t address; /* in this thread's process */
    enum lock_kind kind;
    uint32_t stack;  /* where it was taken, or 0 */
    uint64_t caller; /* the return address there */
    uint64_t since_ns;
    uint64_t wait_ns;
    uint32_t depth; /* how often it has been entered again */
};

/* How far the reader has read a struct lock_slot. */
struct slot_reading {
    struct lock *lock;
    struct lock_claim claim;
    uint16_t index;
    uint8_t kind;
};

struct locker {
    const struct lane *lane;
    struct lock_thread *shared;
    struct lock_wait wait;
    uint64_t inherited_lock; /* the address of the one that it was waiting for at the attach */
    uint32_t sleep_stack;    /* of the futex call that it is in, or 0 */
    bool reenters;           /* its open attempt is for a lock that it owns */
    bool has_last_attempt;
    struct lock_attempt last_attempt; /* as the run ended */
    VECTOR(struct hold) holds;
    struct map hold_places; /* in `holds`, from 1, by address */
    VECTOR(struct slot_reading) slots;
    struct map slot_places; /* in `slots`, from 1, by index */
};

enum hold_end {
    HOLD_RELEASED,
    HOLD_UNTIMED, /* by no release that was seen, or inside another hold of the same lock */
    HOLD_UNFINISHED,
};

struct locker *locker_of(struct lock_source *source, const struct lane *lane);

/* For a time that a thread wrote. It is never later than the record in hand. */
uint64_t lock_ticks_as_ns(const struct lock_source *source, uint64_t ticks);

/* NULL if it has none that the reader has been told of. */
struct hold *locker_find_hold(struct locker *locker, uint64_t address);
void locker_add_hold(struct locker *locker, struct hold hold);
/* Makes the event of a hold that is over at `until_ns`. */
void locker_write_hold(struct lock_source *source, const struct locker *locker,
                       const struct hold *hold, enum hold_end end, uint64_t until_ns);
void locker_remove_hold(struct locker *locker, struct hold *hold);
/* Writes and removes one whose end was not this thread's doing. */
void locker_drop_hold(struct lock_source *source, struct locker *locker, struct hold *hold);

void locker_begin_wait(struct lock_source *source, struct locker *locker, struct wait_start start);
/* Ends its open wait. Unless that succeeded, whoever holds the lock has a part in it. */
uint64_t locker_end_wait(struct lock_source *source, struct locker *locker,
                         enum wait_outcome outcome);

void locker_claim_slot(struct lock_source *source, struct locker *locker, struct lock *lock,
                       const struct lock_record *record, struct lock_claim claim);

/* Every few milliseconds, makes tallies of what the threads have added up. */
void lockers_poll(struct lock_source *source);
/* Whatever the thread held or waited for may have ended unseen, so it is given no time. */
void lockers_see_gap(struct inner_source *inner, struct interpreter *interpreter,
                     const struct lane *lane);
void lockers_close_window(struct inner_source *inner);
void lockers_end_lane(struct lock_source *source, const struct lane *lane);

#endif
