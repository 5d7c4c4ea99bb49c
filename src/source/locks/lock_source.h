/* What the parts of the event `locks` share. */
#ifndef SOURCE_LOCKS_LOCK_SOURCE_H
#define SOURCE_LOCKS_LOCK_SOURCE_H

#include "engine/memory/lane.h"
#include "runtime/locks.h"
#include "source/locks/lock_table.h"
#include "target/setup.h"

/* A function that takes a lock, or that such a one jumps to. */
struct waiting_function {
    uint32_t object; /* the catalog's */
    struct file_address start;
    uint32_t size;
    enum lock_kind kind;
    enum lock_library library;
};

struct lock_source {
    struct inner_source inner;
    const struct run_setup *setup;
    uint32_t hold_point, holder_point;

    /* The tracer's. */
    struct map function_points; /* by their objects and addresses */
    struct pool sites;
    struct python_reader *python_reader; /* or NULL */
    bool has_found_library;

    /* From the tracer to the reader, under the mutex. */
    pthread_mutex_t mutex;
    VECTOR(struct waiting_function) waiting_functions;
    VECTOR(struct snapshot *) snapshots;
    atomic_bool has_begun; /* no more snapshots are wanted */

    /* From the reader to the tracer: what threads are told, as in struct lock_thread. */
    _Atomic uint64_t stack_period, slow_ticks;
    atomic_bool adds_up;

    /* The reader's. */
    struct interpreter *interpreter;
    struct lock_table table;
    struct map threads; /* a struct locker for each lane that has had a record */
    struct locker *latest;
    struct map first_stacks;   /* of each thread as sonde attached, by its id */
    struct map futex_verdicts; /* by stack */
    uint64_t poll_due;
    bool has_unread_snapshots;
    bool is_closing;
};

static inline struct lock_source *lock_source_of(const struct inner_source *source)
{
    return CONTAINER_OF(source, struct lock_source, inner);
}

/* The sources' parts of a block lie in the order of their ids, just before its counters. */
static inline uint32_t lock_thread_offset(const struct inner_sources *sources,
                                          uint32_t counters_offset)
{
    INNER_SOURCES_EACH (source, sources)
        counters_offset -= source->id >= INNER_SOURCE_LOCKS ? source->block_size : 0;
    return counters_offset;
}

static inline struct lock_thread *lock_thread_of(const struct lane *lane)
{
    uint32_t offset = lock_thread_offset(lane->inner, lane->block->slab->shape.counters_offset);
    return (struct lock_thread *)((char *)lane->block->header + offset);
}

void lock_source_instruct(const struct lock_source *source, struct lock_thread *thread);

/*
 * Finds the outermost function near the top of a stack that takes a lock, and moves `*stack` on to
 * its caller. False if there is none.
 */
bool lock_source_find_waiting_function(struct lock_source *source, uint32_t *stack,
                                       struct waiting_function *out);

/* Asks the kernel. One that is not there, or not shared, has no place. */
struct lock_mapping lock_mapping_at(pid_t tid, uint64_t address);

#endif
