/* The calls that have begun and not yet ended, in each context. All zero is none. */
#ifndef ANALYSIS_OPEN_CALLS_H
#define ANALYSIS_OPEN_CALLS_H

#include "stream/catalog.h"
#include "stream/event.h"

/* How many of some calls or waits were timed only in part. One can be among both. */
struct cut_counts {
    uint32_t began_earlier;
    uint32_t unfinished;
};

static inline void cut_counts_add(struct cut_counts *counts, uint8_t event_flags)
{
    counts->began_earlier += (event_flags & EVENT_BEGAN_EARLIER) != 0;
    counts->unfinished += (event_flags & EVENT_UNFINISHED) != 0;
}

/* For --min-duration. One that is timed only in part may be of any length. */
static inline bool is_too_short(uint64_t duration, uint8_t event_flags, uint64_t least_ns)
{
    return duration < least_ns && !(event_flags & (EVENT_BEGAN_EARLIER | EVENT_UNFINISHED));
}

struct open_call {
    uint64_t start;
    uint64_t inner_ns; /* spent in the calls that it has made */
    uint32_t point;
    uint32_t stack;
    uint32_t id; /* what the analysis credits it to */
    bool outermost;
    bool awaits_key;
};

struct call_stack {
    VECTOR(struct open_call) calls;
};

struct open_calls {
    VECTOR(struct call_stack) stacks; /* by the `first` of their contexts */
    struct call_stack *current;
    uint32_t current_context;
    uint32_t holder; /* the index of `current` */
    struct map overlaps;
};

void open_calls_switch(struct open_calls *open, const struct catalog *catalog, uint32_t context);

static inline struct call_stack *open_calls_of(struct open_calls *open,
                                               const struct catalog *catalog, uint32_t context)
{
    if (UNLIKELY(context != open->current_context || !open->current))
        open_calls_switch(open, catalog, context);
    return open->current;
}

/* Ends the innermost call, which stays readable until the next push. NULL if none is open. */
static inline struct open_call *call_stack_pop(struct call_stack *stack, uint64_t duration)
{
    if (UNLIKELY(!stack->calls.count))
        return NULL;
    struct open_call *call = &stack->calls.items[--stack->calls.count];
    if (stack->calls.count)
        call[-1].inner_ns += duration;
    return call;
}

/* For an EVENT_INNER_TIME. */
static inline void call_stack_add_inner(struct call_stack *stack, uint64_t ns)
{
    if (stack->calls.count)
        VECTOR_LAST(&stack->calls)->inner_ns += ns;
}

/* After the pop of a call that is not to be shown: its time becomes its caller's own. */
static inline void call_stack_absorb(struct call_stack *stack, uint64_t duration)
{
    if (stack->calls.count)
        VECTOR_LAST(&stack->calls)->inner_ns -= duration;
}

static inline uint64_t call_self_ns(const struct open_call *call, uint64_t duration)
{
    return duration - MIN(duration, call->inner_ns);
}

void open_calls_free(struct open_calls *open);

/*
 * Which contexts are inside one thing, such as a function, so that recursion counts its time once.
 * Mostly that is a single context; any others are in `overlaps`.
 */
struct presence {
    uint32_t owner; /* a holder plus one, or 0 */
    uint32_t others;
};

static inline uint64_t overlap_key(const struct open_calls *open, uint32_t id)
{
    return (uint64_t)open->holder << 32 | id;
}

static inline bool presence_holds(const struct open_calls *open, const struct presence *presence,
                                  uint32_t id)
{
    return presence->owner == open->holder + 1 ||
           (presence->others && map_get(&open->overlaps, overlap_key(open, id)));
}

/* Whether the current context was not yet inside. Only then is presence_leave due. */
static inline bool presence_enter(struct open_calls *open, struct presence *presence, uint32_t id)
{
    if (presence_holds(open, presence, id))
        return false;
    if (LIKELY(!presence->owner)) {
        presence->owner = open->holder + 1;
    } else {
        map_put(&open->overlaps, overlap_key(open, id), 1);
        presence->others++;
    }
    return true;
}

static inline void presence_leave(struct open_calls *open, struct presence *presence, uint32_t id)
{
    if (LIKELY(presence->owner == open->holder + 1)) {
        presence->owner = 0;
    } else {
        map_remove(&open->overlaps, overlap_key(open, id));
        presence->others--;
    }
}

#endif
