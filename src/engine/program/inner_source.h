/*
 * An inner source is built on the engine's hooks, as the heap is. It says where they go, its own
 * code in the runtime writes their records, and it makes events of those. The engine knows it only
 * by this.
 */
#ifndef ENGINE_PROGRAM_INNER_SOURCE_H
#define ENGINE_PROGRAM_INNER_SOURCE_H

#include "base/address.h"
#include "base/cursor.h"
#include "patch/skip.h"
#include "runtime/layout.h"

#include <stdbool.h>

struct image;
struct injection;
struct inner_source;
struct interpreter;
struct lane;
struct process;
struct ring;
struct ring_stretch;
struct round;
struct stop;
struct thread;
struct tracer;
struct want;
struct want_detail;

/* Any but `interpret` may be NULL. */
struct inner_source_operations {
    /* On the tracer's side. This one is called once for each module of each image. */
    void (*plan_module)(struct inner_source *source, struct round *round, size_t module);
    /* For the source of scripts: plans the hooks of a want whose program is a script's. */
    enum skip_reason (*plan_want)(struct round *round, size_t module, const struct want *want,
                                  const struct want_detail *detail);
    /* Maps memory of its own into a process that is about to get its first slab. */
    struct sonde_error *(*share)(struct inner_source *source, struct injection *injection,
                                 struct live_address *out);
    /* A thread is about to use this block. */
    void (*begin_lane)(struct inner_source *source, const struct lane *lane);
    /* Its thread has been taken out of a hook, or has died in one, which has not run to its end. */
    void (*settle)(struct inner_source *source, const struct lane *lane, bool is_done);
    /* The process has got its struct stack_area, or has unloaded code since. */
    void (*prepare_area)(struct inner_source *source, const struct process *process);
    void (*forget_code)(struct inner_source *source, const struct process *process);
    /* The thread was stopped in the runtime's C code, which may have been waiting for something. */
    void (*answer)(struct inner_source *source, struct tracer *tracer, struct thread *thread);
    /* A round's hooks have been written, while `thread` is stopped. */
    void (*committed)(struct inner_source *source, struct tracer *tracer, struct thread *thread);
    /* A thread has got its first block, being new, attached to, or in a new program. */
    void (*begin_thread)(struct inner_source *source, struct tracer *tracer, struct thread *thread);
    /*
     * A thread with a lane is at a system call, has a signal, has called exec or is exiting. The
     * engine has done its own part, unless that ends the lane. At a clean stop, the thread has just
     * made the call after which its libraries are to be armed.
     */
    void (*see_stop)(struct inner_source *source, struct thread *thread, const struct stop *stop);
    /* The process is held, and its code is about to be restored. */
    void (*let_go)(struct inner_source *source, const struct process *process);
    /* At the end: of what was asked for and never found. */
    void (*warn)(const struct inner_source *source);

    /* On the reader's side. One record, at the sink's time; false if it makes no sense. */
    bool (*interpret)(struct inner_source *source, struct interpreter *interpreter,
                      const struct lane *lane, uint32_t word, struct cursor data);
    /* The same but quicker, for as many of its records as it likes that come next. */
    void (*consume)(struct inner_source *source, struct ring *ring, struct interpreter *interpreter,
                    const struct ring_stretch *stretch);
    /* The thread has dropped records from here on, and all its open calls have been ended. */
    void (*see_gap)(struct inner_source *source, struct interpreter *interpreter,
                    const struct lane *lane);
    /* Before each batch, once the run has begun: for what its threads keep outside their rings. */
    void (*poll)(struct inner_source *source, struct interpreter *interpreter);
    /* For a run that has attached: all events so far have been forgotten, and all calls. */
    void (*open_window)(struct inner_source *source, struct interpreter *interpreter);
    /* The run is ending, and records that are written from now on will not be read. */
    void (*close_window)(struct inner_source *source);
    /* All of its records have been read, and its block is about to be given back. */
    void (*end_lane)(struct inner_source *source, const struct lane *lane);
    /* The last thread of an image has ended. */
    void (*end_image)(struct inner_source *source, const struct image *image);

    void (*free)(struct inner_source *source);
};

/* The first member of the source's own struct. Its hooks may unwind. */
struct inner_source {
    const struct inner_source_operations *operations;
    enum inner_source_id id;
    size_t area_size;    /* how much of a struct stack_area it needs; 0 if it takes no stacks */
    uint64_t ring_size;  /* for a process's first threads; a power of two */
    uint32_t block_size; /* that it needs in each block, after the scratch */
    bool needs_lanes;    /* for every thread from its start, so that none waits in a lobby */
};

/* By id; NULL for those that the run does not have. */
struct inner_sources {
    struct inner_source *all[INNER_SOURCE_COUNT];
    size_t count;
};

#define INNER_SOURCES_EACH(source, sources)                                     \
    for (struct inner_source *const *source##_slot = (sources)->all, *(source); \
         source##_slot < (sources)->all + INNER_SOURCE_COUNT; source##_slot++)  \
        if (((source) = *source##_slot))

/* Of each source that has this operation. */
#define INNER_SOURCES_CALL(sources, operation, ...) \
    INNER_SOURCES_EACH (each_, sources)             \
        if (each_->operations->operation)           \
    each_->operations->operation(each_ __VA_OPT__(, ) __VA_ARGS__)

/* Whose record has this word, or NULL. */
static inline struct inner_source *inner_source_of(const struct inner_sources *sources,
                                                   uint32_t word)
{
    return source_word_id(word) < INNER_SOURCE_COUNT ? sources->all[source_word_id(word)] : NULL;
}

#endif
