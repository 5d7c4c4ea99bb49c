/*
 * Waits for locks, and who caused them. Each moment of a wait is put down to one holder: the one
 * that had the lock then, or that had it last. Of several readers, it is the next to leave.
 */
#ifndef SOURCE_LOCKS_WAITS_H
#define SOURCE_LOCKS_WAITS_H

#include "source/locks/lock_source.h"

struct blame {
    uint32_t stack;
    pid_t tid;
    uint64_t ns;
};

struct wait_start {
    struct lock *lock;
    enum lock_kind kind;
    uint64_t since_ns;
    uint64_t sp; /* of its call, among those of its thread */
    uint32_t stack;
    pid_t owner;   /* as the lock said when the wait began, or 0 */
    uint8_t flags; /* of its events */
};

/* One thread's. It has no lock while the thread does not wait. */
struct lock_wait {
    struct wait_start start;
    uint64_t settled_ns; /* its time until then is in `blames` */
    VECTOR(struct blame) blames;
};

enum wait_outcome {
    WAIT_SUCCEEDED,
    WAIT_FAILED,
    WAIT_ABANDONED, /* by a cancellation or a longjmp */
    WAIT_UNFINISHED,
};

/* Notes a hold that ends now, and that others wait for. */
void lock_add_turn(struct lock_source *source, struct lock *lock, struct turn turn);

/* Whether a hold that others waited for has ended since then. */
bool lock_had_turn_since(const struct lock *lock, uint64_t since_ns);

/* For a wait whose start is filled in. It must stay where it is until it ends. */
void lock_wait_begin(struct lock_source *source, const struct lane *lane, struct lock_wait *wait);

/* As the run begins, for a wait that began while other processes were still being attached. */
void lock_wait_begin_again(struct lock_source *source, const struct lane *lane,
                           struct lock_wait *wait);

/* `holder` has the lock now; it may be NULL. Returns how long the wait was. */
uint64_t lock_wait_end(struct lock_source *source, const struct lane *lane, struct lock_wait *wait,
                       enum wait_outcome outcome, const struct turn *holder);

#endif
