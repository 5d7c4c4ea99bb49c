#include "stream/recording/flight.h"

void flight_hold(struct flight *flight, const struct buffer *bytes,
                 const struct event_encoder *encoder, size_t weight)
{
    struct held_chunk *chunk = NEW(struct held_chunk);
    buffer_append(&chunk->bytes, bytes->data, bytes->size);
    chunk->time = encoder->time;
    chunk->event_count = encoder->count;
    chunk->weight = weight;
    const struct nesting *nesting = &encoder->nesting;
    VECTOR_EACH (first, &encoder->touched) {
        const struct holder *holder = &nesting->holders.items[*first];
        struct stack_change change = {.holder = *first};
        for (uint32_t at = holder->top; at; at = nesting->calls[at].below, change.opened++)
            VECTOR_PUSH(&chunk->opened, nesting->calls[at]);
        change.kept = holder->depth - change.opened;
        VECTOR_PUSH(&chunk->changes, change);
    }
    *(flight->oldest ? &flight->newest->next : &flight->oldest) = chunk;
    flight->newest = chunk;
    flight->weight += chunk->weight;
}

void flight_release(struct flight *flight, bool was_written)
{
    struct held_chunk *chunk = flight->oldest;
    size_t taken = 0;
    VECTOR_EACH (change, &chunk->changes) {
        VECTOR_EXTEND(&flight->before_oldest, (size_t)change->holder + 1);
        struct stack_of_calls *stack = &flight->before_oldest.items[change->holder];
        stack->calls.count = change->kept;
        taken += change->opened;
        for (size_t i = 1; i <= change->opened; i++)
            VECTOR_PUSH(&stack->calls, chunk->opened.items[taken - i]);
        if (!stack->calls.count)
            VECTOR_FREE(&stack->calls);
    }
    flight->oldest = chunk->next;
    flight->weight -= chunk->weight;
    if (!was_written) {
        flight->overwritten += chunk->event_count;
        flight->overwritten_time = chunk->time;
    }
    buffer_free(&chunk->bytes);
    VECTOR_FREE(&chunk->changes);
    VECTOR_FREE(&chunk->opened);
    free(chunk);
}

static size_t shared_depth(const struct stack_of_calls *a, const struct stack_of_calls *b)
{
    size_t depth = 0;
    while (depth < MIN(a->calls.count, b->calls.count) &&
           a->calls.items[depth].start == b->calls.items[depth].start &&
           a->calls.items[depth].point == b->calls.items[depth].point)
        depth++;
    return depth;
}

/* Until they are sorted, `frame` holds each event's place, which settles ties. */
static void add_to_bridge(struct event_list *bridge, struct event event)
{
    event.cpu = EVENT_NO_CPU;
    event.frame = (uint32_t)bridge->events.count;
    VECTOR_PUSH(&bridge->events, event);
}

struct wait_bridge {
    const struct flight *flight;
    struct event_list *bridge;
};

/* A reader cuts every wait where the gap begins, so one from before that begins again there. */
static void repeat_wait(void *data, const struct wait *wait)
{
    const struct wait_bridge *into = data;
    struct event begin = wait->begin;
    if (!wait->name || begin.time > into->flight->overwritten_time)
        return;
    if (begin.time <= into->flight->file_time) {
        begin.time = into->flight->file_time;
        begin.flags |= EVENT_BEGAN_EARLIER;
    }
    add_to_bridge(into->bridge, begin);
}

static int compare_times(const void *first, const void *second)
{
    const struct event *a = first, *b = second;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->frame, b->frame);
}

struct event_list flight_bridge(struct flight *flight, const struct waits *waits,
                                struct event_encoder *encoder)
{
    struct event_list bridge = {0};
    size_t holders = flight->before_oldest.count;
    VECTOR_EXTEND(&flight->in_file, holders);
    VECTOR_EXTEND(&encoder->nesting.holders, holders);
    for (uint32_t holder = 0; holder < holders; holder++) {
        const struct stack_of_calls *from = &flight->in_file.items[holder];
        const struct stack_of_calls *to = &flight->before_oldest.items[holder];
        size_t shared = shared_depth(from, to);
        encoder->nesting.holders.items[holder].depth = from->calls.count;
        for (size_t i = from->calls.count; i-- > shared;)
            add_to_bridge(&bridge, (struct event){
                                       .time = flight->file_time,
                                       .value = flight->file_time - from->calls.items[i].start,
                                       .point = from->calls.items[i].point,
                                       .context = holder,
                                       .kind = EVENT_EXIT,
                                       .flags = EVENT_UNFINISHED,
                                   });
        for (size_t i = shared; i < to->calls.count; i++)
            add_to_bridge(&bridge, (struct event){.time = to->calls.items[i].start,
                                                  .point = to->calls.items[i].point,
                                                  .context = holder,
                                                  .kind = EVENT_ENTER});
    }
    if (flight_has_gap(flight))
        waits_visit_open(waits, 0, repeat_wait, &(struct wait_bridge){flight, &bridge});
    VECTOR_SORT(&bridge.events, compare_times);
    VECTOR_EACH (event, &bridge.events)
        event->frame = 0;
    encoder->time = flight->file_time;
    event_encoder_start_chunk(encoder);
    return bridge;
}

void flight_note_written(struct flight *flight, uint64_t time)
{
    flight->file_time = time;
    VECTOR_EXTEND(&flight->in_file, flight->before_oldest.count);
    for (size_t holder = 0; holder < flight->before_oldest.count; holder++) {
        struct stack_of_calls *copy = &flight->in_file.items[holder];
        VECTOR_FREE(&copy->calls);
        VECTOR_EACH (call, &flight->before_oldest.items[holder].calls)
            VECTOR_PUSH(&copy->calls, *call);
    }
}

static bool is_trigger(const struct catalog *catalog, const char *name, uint32_t point)
{
    return strcmp(catalog_type(catalog, catalog_point(catalog, point)->type)->name, name) == 0;
}

bool flight_is_triggered(struct flight *flight, const struct catalog *catalog, const char *name,
                         const struct batch *batch)
{
    while (flight->points_examined + 1 < catalog_point_end(catalog)) {
        if (!is_trigger(catalog, name, ++flight->points_examined))
            continue;
        flight->last_trigger = flight->points_examined;
        if (!flight->first_trigger)
            flight->first_trigger = flight->points_examined;
    }
    uint32_t first = flight->first_trigger, span = flight->last_trigger - first;
    for (size_t i = 0; i < batch->event_count && first; i++) {
        const struct event *event = &batch->events[i];
        if (UNLIKELY(event->point - first <= span) && event->kind != EVENT_ENTER &&
            is_trigger(catalog, name, event->point))
            return true;
    }
    return false;
}

void flight_free(struct flight *flight)
{
    while (flight->oldest)
        flight_release(flight, false);
    VECTOR_EACH (stack, &flight->before_oldest)
        VECTOR_FREE(&stack->calls);
    VECTOR_EACH (stack, &flight->in_file)
        VECTOR_FREE(&stack->calls);
    VECTOR_FREE(&flight->before_oldest);
    VECTOR_FREE(&flight->in_file);
}
