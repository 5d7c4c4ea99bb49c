/* The locks of a run, as the reader knows them: which is which, and what each is called. */
#ifndef SOURCE_LOCKS_LOCK_TABLE_H
#define SOURCE_LOCKS_LOCK_TABLE_H

#include "engine/program/image.h"
#include "runtime/lock_layouts.h"
#include "stream/lock_events.h"

/* A hold that others have waited for. */
struct turn {
    uint64_t from_ns, until_ns;
    uint32_t stack;
    pid_t tid;
};

/* What a lock has once it has been waited for. */
struct contention {
    uint32_t wait_point;
    VECTOR(struct lock_wait *) waits; /* that are open */
    VECTOR(struct turn) turns;        /* the latest, in the order of their ends */
};

/* It lives as long as the table. */
struct lock {
    uint64_t address; /* in the first process that used it */
    uint32_t id;
    uint16_t life;  /* how many locks have been at its address, with itself */
    bool has_ended; /* its memory has been destroyed, or made into a new lock */
    uint8_t family; /* its enum lock_kind; LOCK_WRITE for a rwlock */
    const char *name;
    const uint8_t *fields; /* what lock_write_fields gives for its family */
    uint32_t fields_size;
    uint64_t foreign_release_ns; /* when it was last released by a thread that did not own it */
    struct contention *contention;
};

/* All zero is an empty one, but for the first two. */
struct lock_table {
    struct catalog *catalog;
    uint32_t wait_type;
    uint32_t count;
    struct map images; /* for each, a map of its locks by address */
    struct map shared; /* the locks in shared memory, by their places */
    struct lock *others;
    VECTOR(struct contention *) contentions;
    struct pool pool;
};

/* `place` is as in struct lock_record. */
struct lock_identity {
    struct image *image;
    uint64_t address;
    uint64_t place;
    enum lock_kind kind;
    bool is_gil;
};

/*
 * The lock that is there now, which is added if it is new. In a table that is full, all new ones
 * are one, unless they are contended.
 */
struct lock *lock_table_find(struct lock_table *table, struct lock_identity identity,
                             bool is_contended);
/* The latest lock to have been used there, or NULL. */
struct lock *lock_table_peek(struct lock_table *table, struct lock_identity identity);
/* The next lock to be used there is another. */
void lock_table_renew(struct lock_table *table, struct lock_identity identity);
void lock_table_forget_image(struct lock_table *table, const struct image *image);
void lock_table_free(struct lock_table *table);

struct contention *lock_contention(struct lock_table *table, struct lock *lock);

/* Appends the fields that all events of locks start with. */
void lock_write_fields(const struct lock *lock, enum lock_kind kind, struct buffer *payload);

#endif
