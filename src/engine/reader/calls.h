/*
 * The open calls of one stack, kept from records alone. A return names no function: it ends the
 * calls that began at its stack pointer, which are several after tail calls.
 */
#ifndef ENGINE_READER_CALLS_H
#define ENGINE_READER_CALLS_H

#include "base/buffer.h"
#include "base/map.h"
#include "runtime/layout.h"
#include "stream/event.h"
#include "target/undecided.h"

/* The events of the batch being made. Until it is done, a payload is an offset into `payloads`. */
struct event_sink {
    VECTOR(struct event) events;
    struct buffer payloads;
    uint64_t time; /* of the record in hand */
    struct undecided undecided;
};

struct begun_call {
    uint64_t sp;
    uint64_t start;
    struct call_values *values; /* or NULL */
    uint32_t point;
    uint32_t chain;      /* how many calls below it have the same stack pointer */
    uint8_t kind;        /* of its record */
    bool on_other_stack; /* in a signal handler, higher up than its caller */
    bool began_earlier;  /* than the run; only a call with values can have */
    bool has_jumped;     /* to another function, whose return will end it */
};

struct begun_calls {
    VECTOR(struct begun_call) calls;
    uint32_t context;
    uint32_t other_stacks; /* how many of the calls are `on_other_stack` */
};

static inline struct event *sink_add(struct event_sink *sink, enum event_kind kind, uint32_t point,
                                     uint32_t context)
{
    VECTOR_RESERVE(&sink->events, 1);
    struct event *event = &sink->events.items[sink->events.count++];
    *event = (struct event){
        .time = sink->time, .point = point, .context = context, .cpu = EVENT_NO_CPU, .kind = kind};
    return event;
}

/* Gives the latest event all that was added to the payloads from `start` on. */
static inline void sink_attach_payload(struct event_sink *sink, size_t start)
{
    struct event *event = VECTOR_LAST(&sink->events);
    event->payload = map_value_pointer(start);
    event->payload_size = (uint32_t)(sink->payloads.size - start);
}

/* Takes the values of a call that has ended, for the sink's latest event if it made one. */
void calls_add_values(struct event_sink *sink, struct call_values *values, bool made_event);

/* `flags` are those of the exit event. */
static inline void calls_end_top(struct begun_calls *stack, struct event_sink *sink, unsigned flags)
{
    const struct begun_call *call = &stack->calls.items[--stack->calls.count];
    stack->other_stacks -= call->on_other_stack;
    size_t events_before = sink->events.count;
    if (LIKELY(call->kind != RECORD_ENTER_UNSEEN)) {
        struct event *event = sink_add(sink, EVENT_EXIT, call->point, stack->context);
        event->value = sink->time - MIN(call->start, sink->time);
        event->flags = (uint8_t)(flags | (call->began_earlier ? EVENT_BEGAN_EARLIER : 0));
    } else if (!(flags & (EVENT_UNWOUND | EVENT_UNFINISHED))) {
        sink_add(sink, EVENT_POINT, call->point, stack->context)->flags = (uint8_t)flags;
    }
    if (UNLIKELY(call->values))
        calls_add_values(sink, call->values, sink->events.count > events_before);
}

/* For a call that is not below the latest one. Fills in how it nests. */
void calls_make_way(struct begun_calls *stack, struct event_sink *sink, struct begun_call *call,
                    bool had_signal);

static inline void calls_enter(struct begun_calls *stack, struct event_sink *sink,
                               enum record_kind kind, uint32_t point, uint64_t sp, bool had_signal)
{
    struct begun_call call = {.sp = sp, .start = sink->time, .point = point, .kind = kind};
    if (UNLIKELY(stack->calls.count && sp >= VECTOR_LAST(&stack->calls)->sp))
        calls_make_way(stack, sink, &call, had_signal);
    VECTOR_PUSH(&stack->calls, call);
    if (LIKELY(kind != RECORD_ENTER_UNSEEN))
        sink_add(sink, EVENT_ENTER, point, stack->context);
}

/* Ends the calls above the one that began at `sp`. False, with none ended, if there is no such one.
 */
bool calls_unwind_to_match(struct begun_calls *stack, struct event_sink *sink, uint64_t sp);

static inline void calls_exit(struct begun_calls *stack, struct event_sink *sink, uint64_t sp,
                              unsigned flags)
{
    if (!stack->calls.count ||
        (UNLIKELY(VECTOR_LAST(&stack->calls)->sp != sp) && !calls_unwind_to_match(stack, sink, sp)))
        return;
    for (uint32_t left = VECTOR_LAST(&stack->calls)->chain + 1; left; left--)
        calls_end_top(stack, sink, flags);
}

/* Control has gone on with this stack pointer, without returning from what lies below it. */
void calls_land(struct begun_calls *stack, struct event_sink *sink, uint64_t sp);
void calls_end_all(struct begun_calls *stack, struct event_sink *sink);

#endif
