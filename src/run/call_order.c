#include "run/call_order.h"

struct entered_call {
    uint64_t start;
    uint32_t point;
    uint32_t payload_size;
    uint8_t *payload; /* a copy of its entry's */
};

struct thread_calls {
    VECTOR(struct entered_call) open;
    VECTOR(uint32_t) ended_early; /* the points whose exits are yet to come, innermost last */
};

struct call_order {
    const struct catalog *catalog;
    VECTOR(struct thread_calls) threads; /* by the `first` of their contexts */
    VECTOR(struct event) events;
    VECTOR(uint8_t *) payloads; /* of the exits that were made for `events` */
};

struct call_order *call_order_new(const struct catalog *catalog)
{
    struct call_order *order = NEW(struct call_order);
    order->catalog = catalog;
    return order;
}

static void clear_events(struct call_order *order)
{
    VECTOR_EACH (payload, &order->payloads)
        free(*payload);
    order->events.count = order->payloads.count = 0;
}

void call_order_free(struct call_order *order)
{
    if (!order)
        return;
    clear_events(order);
    VECTOR_EACH (thread, &order->threads) {
        VECTOR_EACH (call, &thread->open)
            free(call->payload);
        VECTOR_FREE(&thread->open);
        VECTOR_FREE(&thread->ended_early);
    }
    VECTOR_FREE(&order->threads);
    VECTOR_FREE(&order->events);
    VECTOR_FREE(&order->payloads);
    free(order);
}

static struct thread_calls *calls_of(struct call_order *order, const struct event *event)
{
    uint32_t first = catalog_context(order->catalog, event->context)->first;
    VECTOR_EXTEND(&order->threads, (size_t)first + 1);
    return &order->threads.items[first];
}

static void enter(struct thread_calls *calls, const struct event *event)
{
    struct entered_call call = {event->time, event->point, event->payload_size, NULL};
    if (call.payload_size)
        call.payload = memory_copy(event->payload, call.payload_size);
    VECTOR_PUSH(&calls->open, call);
}

static void end_calls_above(struct call_order *order, struct thread_calls *calls, size_t depth,
                            const struct event *cause)
{
    for (size_t i = depth; i < calls->open.count; i++)
        VECTOR_PUSH(&calls->ended_early, calls->open.items[i].point);
    while (calls->open.count > depth) {
        const struct entered_call *call = &calls->open.items[--calls->open.count];
        VECTOR_PUSH(&order->payloads, call->payload);
        VECTOR_PUSH(&order->events, (struct event){.time = cause->time,
                                                   .value = cause->time - call->start,
                                                   .payload = call->payload,
                                                   .payload_size = call->payload_size,
                                                   .point = call->point,
                                                   .context = cause->context,
                                                   .cpu = EVENT_NO_CPU,
                                                   .kind = EVENT_EXIT,
                                                   .flags = EVENT_UNFINISHED});
    }
}

/* False if the call has been ended already. */
static bool leave(struct call_order *order, struct thread_calls *calls, const struct event *event)
{
    size_t depth = calls->open.count;
    while (depth && calls->open.items[depth - 1].point != event->point)
        depth--;
    bool is_innermost = depth && depth == calls->open.count;
    if (!is_innermost && calls->ended_early.count &&
        *VECTOR_LAST(&calls->ended_early) == event->point) {
        calls->ended_early.count--;
        return false;
    }
    end_calls_above(order, calls, depth, event);
    if (depth)
        free(calls->open.items[--calls->open.count].payload);
    return true;
}

void call_order_mend(struct call_order *order, struct batch *batch)
{
    clear_events(order);
    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];
        if (event->kind == EVENT_ENTER)
            enter(calls_of(order, event), event);
        if (event->kind != EVENT_EXIT || leave(order, calls_of(order, event), event))
            VECTOR_PUSH(&order->events, *event);
    }
    batch->events = order->events.items;
    batch->event_count = order->events.count;
}
