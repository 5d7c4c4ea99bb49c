/* Adds the events of -e locks up: a row for each lock, with who waited for it and for whom. */
#ifndef ANALYSIS_LOCKS_H
#define ANALYSIS_LOCKS_H

#include "analysis/notes.h"
#include "analysis/open_calls.h"
#include "stream/lock_events.h"

/* The waits that one stack had, or caused. */
struct lock_share {
    uint64_t total_ns;
    uint64_t count;
    uint32_t stack;
    uint32_t unfinished;
};

typedef VECTOR(struct lock_share) lock_shares;

struct lock_row {
    const char *name; /* for people: a variable or an address, and any LOCK_LIFE_MARK */
    const char *kind; /* "mutex", "rwlock", "semaphore" or "futex" */
    uint64_t address;
    pid_t pid;      /* the first to use it */
    bool is_shared; /* other processes have too */

    uint64_t count;     /* how often it was taken */
    uint64_t contended; /* how often it was waited for, even in vain */
    uint64_t failed;    /* of those waits */
    uint64_t wait_ns, max_wait_ns, hold_ns;
    uint64_t caused_ns;    /* the part of wait_ns whose holder is known */
    struct cut_counts cut; /* of the waits */
    uint32_t still_held;
    lock_shares waiters, holders;
};

/* A part of one wait, as its holder caused it. */
struct lock_cause {
    uint64_t ns;
    uint32_t stack;
    pid_t tid;
};

struct open_lock_wait {
    uint32_t row; /* from 1; 0 while the context does not wait */
    uint32_t context;
    uint32_t stack;
    uint64_t start;
    VECTOR(struct lock_cause) causes;
};

/* A wait that never ended, and whom it was for by then. */
struct last_lock_wait {
    pid_t tid, holder;
    uint32_t row;
};

struct locks {
    const struct catalog *catalog;
    uint64_t from_ns;  /* the start of the range, at which holds are cut */
    uint64_t least_ns; /* shorter waits are left out */
    VECTOR(struct lock_row) rows;
    VECTOR(struct open_lock_wait) waits; /* by the `first` of their contexts */
    VECTOR(struct last_lock_wait) last_waits;

    /* After locks_add: the row of the event, and the wait that it has ended if it did. */
    const struct lock_row *latest_row;
    const struct open_lock_wait *ended_wait;
    uint64_t latest_hold_ns;

    VECTOR(uint8_t) types; /* an enum lock_event_type plus one, by the catalog's type */
    struct map row_index, share_index;
    struct pool pool;
};

/* For the events of a window. */
struct locks *locks_new(const struct catalog *catalog, uint64_t from_ns);
/* Accepts NULL. */
void locks_free(struct locks *locks);

/* Says which of its own the event is, if any. */
enum lock_event_type locks_add(struct locks *locks, const struct event *event);
void locks_add_batch(struct locks *locks, const struct batch *batch);

/* Starts a new interval. Open waits stay open. */
void locks_clear(struct locks *locks);

/* The rows that have anything, most waited for first. The caller frees them. */
typedef VECTOR(const struct lock_row *) lock_order;
lock_order locks_in_order(const struct locks *locks);
/* A copy, largest first. The caller frees it. */
lock_shares lock_shares_in_order(const lock_shares *shares);

/* How long the part of `name` is that names a variable; 0 if none does. */
size_t lock_variable_length(const struct lock_row *row);

/* What its figures do not show, such as "2 still waiting"; or "". It is in `scratch`. */
const char *lock_remarks(const struct lock_row *row, struct buffer *scratch);

/* Calls `visit` for each circle of threads that waited for each other at the end. */
typedef void deadlock_visitor(void *data, const struct last_lock_wait *waits, size_t count);
void locks_visit_deadlocks(const struct locks *locks, deadlock_visitor *visit, void *data);

/* `locks` may be NULL. */
void locks_add_notes(const struct locks *locks, const struct window *window, struct notes *notes);

#endif
