/* One thing that eBPF adds up: the hits of an event, or the times between the hits of two. */
#ifndef SOURCE_TALLIES_TASK_H
#define SOURCE_TALLIES_TASK_H

#include "source/kernel/collect/arm.h"
#include "source/tallies/parts.h"

enum tally_kind {
    TALLY_OF_HITS,
    /* The rest are pairs. The first hit leaves a frame in the kernel, and the second takes it. */
    TALLY_OF_RETURNS, /* hits of a %return that needs something from the entry */
    TALLY_OF_CALLS,
    TALLY_OF_SPANS,
};

/* One of the events of a tally_task. */
struct tally_side {
    struct subscription *subscription;
    const char *filter;    /* or NULL: an expression that cannot fail */
    const char *condition; /* or NULL: one that may */
    int key;               /* of a span with keys: the index of that part. Otherwise -1 */
};

struct tally_task {
    enum tally_kind kind;
    struct tally_side first, second; /* the second only of a pair */
    struct parts parts;
    bool has_cpu;       /* the consumer needs it */
    bool key_is_result; /* of a system call, so that an error begins no span */
};

typedef VECTOR(struct tally_task) tally_tasks;

static inline bool task_has_times(const struct tally_task *task)
{
    return task->kind >= TALLY_OF_CALLS;
}

static inline const struct channel *side_channel(const struct tally_side *side)
{
    return &side->subscription->channel;
}

/* The side whose hit adds to a row. */
static inline const struct tally_side *task_last_side(const struct tally_task *task)
{
    return task->kind == TALLY_OF_HITS ? &task->first : &task->second;
}

/* How many values each frame has room for: the most that any pair takes from its first hit. */
size_t frame_value_count(const tally_tasks *tasks);

/*
 * Given the kind and the subscriptions, finds the parts that the consumer needs and the sides'
 * tests. `span` is NULL but for TALLY_OF_SPANS. The error says what eBPF cannot do.
 */
struct span_definition;
struct sonde_error *task_lay_out(struct tally_task *task, const struct span_definition *span,
                                 const struct run_setup *setup);

#endif
