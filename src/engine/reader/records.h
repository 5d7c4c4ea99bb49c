/* What each kind of record means. */
#ifndef ENGINE_READER_RECORDS_H
#define ENGINE_READER_RECORDS_H

#include "engine/program/inner_source.h"
#include "engine/program/readings.h"
#include "engine/reader/fibers.h"

#define JUMP_CACHE_SIZE 1024

struct known_jump {
    uint64_t target;
    const struct image *image;
    uint32_t generation;
    enum jump_target verdict;
};

struct interpreter {
    struct catalog *catalog;
    const struct tick_clock *clock;
    struct event_sink sink;
    uint32_t point_end; /* a record that names a later point is garbage */
    uint64_t garbled;
    struct namer *namer; /* made for the first stack */
    struct inner_sources inner;
    const struct readings *readings;
    uint32_t last_ticket;
    bool has_folds; /* rings may have folds */
    bool folds_by_caller;
    uint64_t overdue_ns; /* a fold that began before then was not asked for in time */
    struct known_jump jumps[JUMP_CACHE_SIZE];
};

void interpreter_free(struct interpreter *interpreter);

/* `data` is a private copy. */
void interpret_rare_record(struct interpreter *interpreter, const struct lane *lane, uint32_t word,
                           uint64_t sp, struct cursor data);

/* For a record without data, at the sink's time. */
static inline void interpret_record(struct interpreter *interpreter, const struct lane *lane,
                                    struct thread_calls *calls, uint32_t word, uint64_t sp)
{
    enum record_kind kind = word & RECORD_KIND_MASK;
    uint32_t point = word >> RECORD_POINT_SHIFT;
    struct begun_calls *stack = &calls->current->stack;
    if (kind == RECORD_EXIT)
        calls_exit(stack, &interpreter->sink, sp, 0);
    else if (UNLIKELY(kind > RECORD_ENTER_UNSEEN || point - 1 >= interpreter->point_end - 1))
        interpret_rare_record(interpreter, lane, word, sp, cursor_over(NULL, 0));
    else if (kind == RECORD_POINT)
        sink_add(&interpreter->sink, EVENT_POINT, point, stack->context);
    else
        calls_enter(stack, &interpreter->sink, kind, point, sp,
                    atomic_load_explicit(&lane->strand->had_signal, memory_order_relaxed));
}

#endif
