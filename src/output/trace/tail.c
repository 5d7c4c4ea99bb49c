#include "output/trace/tail.h"

#include "stream/signals.h"

/*
 * A crash ends all the calls that were open. After a stack overflow, their exits would push out the
 * crash and what led to it, so they get at most half of the room.
 */
static bool is_crowding(struct tail *tail, const struct event *event)
{
    if (event->kind != EVENT_EXIT || !(event->flags & EVENT_UNFINISHED)) {
        if (tail->unfinished_in_a_row && !event_is_crash(tail->catalog, event))
            tail->unfinished_in_a_row = 0;
        return false;
    }
    return ++tail->unfinished_in_a_row > tail->most / 2 &&
           catalog_has_role(tail->catalog, ROLE_CRASH);
}

static struct kept_event *make_room(struct tail *tail)
{
    if (tail->events.count < tail->most) {
        VECTOR_PUSH(&tail->events, (struct kept_event){0});
        return VECTOR_LAST(&tail->events);
    }
    struct kept_event *kept = &tail->events.items[tail->oldest];
    tail->oldest = tail->oldest + 1 < tail->events.count ? tail->oldest + 1 : 0;
    tail->left_out++;
    tail->crashes_left_out +=
        kept->event.kind == EVENT_POINT && event_is_crash(tail->catalog, &kept->event);
    return kept;
}

void tail_add(struct tail *tail, const struct event *event, size_t depth)
{
    tail->has_calls |= event->kind == EVENT_ENTER;
    if (is_crowding(tail, event)) {
        tail->left_out++;
        return;
    }
    struct kept_event *kept = make_room(tail);
    kept->event = *event;
    kept->depth = depth;
    kept->payload.size = 0;
    buffer_append(&kept->payload, event->payload, event->payload_size);
    kept->event.payload = kept->payload.data;
}

void tail_finish(struct tail *tail,
                 void (*pass)(void *data, const struct event *event, size_t depth), void *data)
{
    for (size_t i = 0; i < tail->events.count; i++) {
        struct kept_event *kept = &tail->events.items[(tail->oldest + i) % tail->events.count];
        pass(data, &kept->event, kept->depth);
        buffer_free(&kept->payload);
    }
    VECTOR_FREE(&tail->events);
}
