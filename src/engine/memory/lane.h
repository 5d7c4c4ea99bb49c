/* What the tracer hands to the reader. */
#ifndef ENGINE_MEMORY_LANE_H
#define ENGINE_MEMORY_LANE_H

#include "engine/memory/blocks.h"
#include "engine/memory/incidents.h"
#include "engine/program/image.h"
#include "engine/program/inner_source.h"

/* A thread between two execs. */
struct strand {
    pid_t pid;
    /* Of a spare block's, both are 0 until the tracer or the reader has seen who claimed it. */
    _Atomic pid_t tid;
    _Atomic uint32_t context;
    /* A handler may run on another stack, so that a higher stack pointer no longer means a return.
     */
    atomic_bool had_signal;
    atomic_uint known_filters;                    /* of seccomp */
    struct thread_calls *calls;                   /* the reader's, as are these: */
    VECTOR(uint32_t) stack;                       /* the catalog's at each depth of its last one */
    uint16_t source_notes[INNER_SOURCE_COUNT][4]; /* for each inner source to use */
};

/* A thread's use of one block. Once it has ended, it is the reader's to free. */
struct lane {
    struct block *block;
    struct control *control;
    struct image *image;
    struct strand *strand;
    const struct inner_sources *inner;
    bool strand_goes_on; /* in another lane; otherwise the strand ends with this one */
    _Atomic uint64_t ended_ticks;
    struct slab *first_slab; /* of its process, which holds the control */
};

/*
 * Adds a record with data to the ring of a thread that is stopped outside the runtime. As a hook
 * would, it waits for room or counts the record as lost; it gives up once `must_stop` is set.
 */
void lane_write_record(const struct lane *lane, uint32_t word, const void *data, uint32_t size,
                       const atomic_bool *must_stop);

struct handover {
    pthread_mutex_t lock;
    VECTOR(struct lane *) lanes;
    VECTOR(struct slab *) slabs;
    const struct readings *readings;
    struct incidents incidents;
    atomic_bool has_news;
    /* Some thread had to share a block, so what such blocks count is lost rather than unwanted. */
    atomic_bool blocks_ran_out;
    atomic_bool finished; /* every lane has ended, and there will be no more */
};

#endif
