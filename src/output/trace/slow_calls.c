#include "output/trace/slow_calls.h"

struct waiting_event {
    struct waiting_event *older, *newer;
    struct waiting_event *outer, *inner; /* among the undecided enters of one context */
    bool undecided;
    size_t depth;
    struct event event;
    struct buffer payload;
};

static struct waiting_event **innermost_of(struct slow_calls *calls, const struct event *event)
{
    uint32_t first = catalog_context(calls->catalog, event->context)->first;
    VECTOR_EXTEND(&calls->innermost, (size_t)first + 1);
    return &calls->innermost.items[first];
}

static struct waiting_event *enqueue(struct slow_calls *calls, const struct event *event,
                                     size_t depth)
{
    struct waiting_event *item = calls->spare ? calls->spare : NEW(struct waiting_event);
    calls->spare = item->newer;
    *item = (struct waiting_event){
        .older = calls->newest, .depth = depth, .event = *event, .payload = item->payload};
    item->payload.size = 0;
    buffer_append(&item->payload, event->payload, event->payload_size);
    item->event.payload = item->payload.data;
    *(calls->newest ? &calls->newest->newer : &calls->oldest) = item;
    calls->newest = item;
    return item;
}

static void decide(struct slow_calls *calls, struct waiting_event *item)
{
    if (!item->undecided)
        return;
    item->undecided = false;
    *(item->inner ? &item->inner->outer : innermost_of(calls, &item->event)) = item->outer;
    if (item->outer)
        item->outer->inner = item->inner;
}

static void discard(struct slow_calls *calls, struct waiting_event *item)
{
    decide(calls, item);
    *(item->older ? &item->older->newer : &calls->oldest) = item->newer;
    *(item->newer ? &item->newer->older : &calls->newest) = item->older;
    item->newer = calls->spare;
    calls->spare = item;
}

void slow_calls_advance(struct slow_calls *calls, uint64_t time)
{
    for (struct waiting_event *item; (item = calls->oldest); discard(calls, item)) {
        if (item->undecided && time - MIN(item->event.time, time) < calls->least_ns)
            return;
        calls->pass(calls->data, &item->event, item->depth);
    }
}

void slow_calls_add(struct slow_calls *calls, const struct event *event, size_t depth)
{
    slow_calls_advance(calls, event->time);
    struct waiting_event **innermost = innermost_of(calls, event);
    struct waiting_event *open = *innermost;
    if (event->kind == EVENT_EXIT && event->value < calls->least_ns) {
        if (open)
            discard(calls, open);
        return;
    }
    if (event->kind == EVENT_EXIT && open)
        decide(calls, open);

    struct waiting_event *item = enqueue(calls, event, depth);
    if (event->kind == EVENT_ENTER) {
        item->undecided = true;
        item->outer = open;
        if (open)
            open->inner = item;
        *innermost = item;
    }
}

void slow_calls_finish(struct slow_calls *calls)
{
    for (struct waiting_event *item; (item = calls->oldest); discard(calls, item))
        if (!item->undecided)
            calls->pass(calls->data, &item->event, item->depth);
    while (calls->spare) {
        struct waiting_event *item = calls->spare;
        calls->spare = item->newer;
        buffer_free(&item->payload);
        free(item);
    }
    VECTOR_FREE(&calls->innermost);
}
