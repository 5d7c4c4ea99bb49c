#include "stream/window.h"

struct open_enter {
    struct event event;
    size_t payload_offset;
};

struct enter_stack {
    VECTOR(struct open_enter) enters;
    struct buffer payloads;
};

struct window {
    struct sonde_stream stream;
    struct sonde_stream *whole;
    uint64_t from, until;
    bool entered;
    VECTOR(struct enter_stack) stacks; /* by the `first` of their contexts */
    VECTOR(struct event) events;
    struct pool early_payloads;
};

static void track(struct window *window, const struct event *event)
{
    if (event->kind != EVENT_ENTER && event->kind != EVENT_EXIT)
        return;
    size_t holder = catalog_context(window->stream.catalog, event->context)->first;
    VECTOR_EXTEND(&window->stacks, holder + 1);
    struct enter_stack *stack = &window->stacks.items[holder];
    if (event->kind == EVENT_ENTER) {
        VECTOR_PUSH(&stack->enters, (struct open_enter){*event, stack->payloads.size});
        buffer_append(&stack->payloads, event->payload, event->payload_size);
    } else if (stack->enters.count) {
        stack->payloads.size = stack->enters.items[--stack->enters.count].payload_offset;
    }
}

static void enter_open_calls(struct window *window)
{
    window->entered = true;
    VECTOR_EACH (stack, &window->stacks) {
        VECTOR_EACH (enter, &stack->enters) {
            struct event event = enter->event;
            event.time = window->from;
            if (event.payload_size)
                event.payload = (const uint8_t *)pool_text(
                    &window->early_payloads,
                    (const char *)stack->payloads.data + enter->payload_offset, event.payload_size);
            VECTOR_PUSH(&window->events, event);
        }
    }
}

static void exit_open_calls(struct window *window, uint64_t time)
{
    VECTOR_EACH (stack, &window->stacks) {
        while (stack->enters.count) {
            const struct event *enter = &stack->enters.items[--stack->enters.count].event;
            VECTOR_PUSH(&window->events, (struct event){.time = time,
                                                        .value = time - enter->time,
                                                        .point = enter->point,
                                                        .context = enter->context,
                                                        .cpu = EVENT_NO_CPU,
                                                        .kind = EVENT_EXIT,
                                                        .flags = EVENT_UNFINISHED});
        }
    }
}

static uint64_t absolute(const struct sonde_stream *whole, uint64_t time)
{
    return time < whole->start_ns ? whole->start_ns + time : time;
}

static struct sonde_error *window_read(struct sonde_stream *stream, struct batch *out)
{
    struct window *window = CONTAINER_OF(stream, struct window, stream);
    struct sonde_stream *whole = window->whole;
    struct batch batch;
    TRY(stream_read(whole, &batch));
    stream->stop_requested = whole->stop_requested;
    stream->incomplete = whole->incomplete;

    window->events.count = 0;
    bool passed = batch.watermark > window->until;
    for (const struct event *event = batch.events, *end = event + batch.event_count; event < end;
         event++) {
        if (!window->entered && event->time >= window->from)
            enter_open_calls(window);
        passed |= event->time > window->until;
        if (event->time > window->until)
            break;
        track(window, event);
        if (window->entered)
            VECTOR_PUSH(&window->events, *event);
    }
    if (passed && !window->entered)
        enter_open_calls(window);
    if (passed)
        exit_open_calls(window, window->until);
    else if (batch.last && !window->entered)
        return error_hint(error_new("the recording ends before that range of time begins"),
                          "Times are in seconds from its start, as in --time 1.5,2.");
    stream->end_ns = passed ? window->until : MIN(whole->end_ns, window->until);
    *out = (struct batch){.events = window->events.items,
                          .event_count = window->events.count,
                          .lost = window->entered ? batch.lost : 0,
                          .watermark = MIN(batch.watermark, window->until),
                          .last = passed || batch.last};
    return NULL;
}

struct sonde_stream *window_open(struct sonde_stream *whole, uint64_t from_ns, uint64_t until_ns)
{
    static const struct stream_operations operations = {.read = window_read};
    if (!from_ns && !until_ns)
        return whole;
    struct window *window = NEW(struct window);
    window->whole = whole;
    window->from = absolute(whole, from_ns);
    window->until = until_ns ? MAX(absolute(whole, until_ns), window->from) : UINT64_MAX;
    window->stream.operations = &operations;
    window->stream.catalog = whole->catalog;
    window->stream.live = whole->live;
    window->stream.start_ns = window->from;
    return &window->stream;
}

void window_close(struct sonde_stream *window, const struct sonde_stream *whole)
{
    if (window == whole)
        return;
    struct window *self = CONTAINER_OF(window, struct window, stream);
    VECTOR_EACH (stack, &self->stacks) {
        VECTOR_FREE(&stack->enters);
        buffer_free(&stack->payloads);
    }
    VECTOR_FREE(&self->stacks);
    VECTOR_FREE(&self->events);
    pool_free(&self->early_payloads);
    free(self);
}
