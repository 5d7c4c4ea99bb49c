#include "engine/reader/holdback.h"

#include "base/clock.h"

#define LONGEST_WAIT_NS (10 * NS_PER_SECOND)
#define MOST_EVENTS 1000000
#define MOST_PAYLOAD_BYTES (32 << 20)

/* Beside those of enum event_flag. A marked event has its ticket in the place of its frame. */
enum {
    IS_MARKED = 1 << 6,
    IS_WITHDRAWN = 1 << 7,
};

void holdback_mark(struct event *event, uint32_t ticket, bool holds)
{
    event->frame = ticket;
    event->flags |= IS_MARKED | (holds ? 0 : IS_WITHDRAWN);
}

static void unmark(struct event *event)
{
    event->frame = 0;
    event->flags &= (uint8_t) ~(IS_MARKED | IS_WITHDRAWN);
}

static void add_event(struct holdback *holdback, struct event event)
{
    size_t offset = holdback->payloads.size;
    buffer_append(&holdback->payloads, event.payload, event.payload_size);
    event.payload = map_value_pointer(offset);
    VECTOR_PUSH(&holdback->events, event);
}

static void add_decided_exit(struct holdback *holdback, struct catalog *catalog, struct event exit)
{
    uint64_t number = map_remove(&holdback->undecided, exit.frame);
    bool holds = !(exit.flags & IS_WITHDRAWN);
    unmark(&exit);
    if (number) {
        struct event *enter = &holdback->events.items[number - 1 - holdback->forgotten];
        unmark(enter);
        enter->point = holds ? enter->point : 0;
    } else if (holds) {
        add_event(holdback, (struct event){.time = exit.time,
                                           .point = exit.point,
                                           .context = exit.context,
                                           .cpu = exit.cpu,
                                           .kind = EVENT_ENTER});
        catalog_warn(catalog, "a call went on too long before its condition was decided, so its "
                              "enter is shown just before its exit; its duration is right");
    }
    if (holds)
        add_event(holdback, exit);
}

/* Only once they are most of it, so that each event is moved about once. */
static void forget_delivered(struct holdback *holdback)
{
    size_t left = holdback->events.count - holdback->first;
    if (left > holdback->first || !holdback->first)
        return;
    struct event *events = holdback->events.items;
    size_t start = left ? (uintptr_t)events[holdback->first].payload : holdback->payloads.size;
    for (size_t i = 0; i < left; i++) {
        events[i] = events[holdback->first + i];
        events[i].payload = map_value_pointer((uintptr_t)events[i].payload - start);
    }
    holdback->payloads.size -= start;
    if (start)
        memmove(holdback->payloads.data, holdback->payloads.data + start, holdback->payloads.size);
    holdback->forgotten += holdback->first;
    holdback->events.count = left;
    holdback->first = 0;
}

static bool can_wait(const struct holdback *holdback, const struct event *enter,
                     const struct batch *batch)
{
    return !batch->last && batch->watermark - enter->time < LONGEST_WAIT_NS &&
           holdback->events.count - holdback->first < MOST_EVENTS &&
           holdback->payloads.size - (uintptr_t)enter->payload < MOST_PAYLOAD_BYTES;
}

static void let_out(struct holdback *holdback, struct batch *batch)
{
    holdback->out.count = 0;
    buffer_reserve(&holdback->payloads, 1);
    for (; holdback->first < holdback->events.count; holdback->first++) {
        struct event event = holdback->events.items[holdback->first];
        if ((event.flags & IS_MARKED) && can_wait(holdback, &event, batch)) {
            batch->watermark = event.time;
            break;
        }
        event.payload = holdback->payloads.data + (uintptr_t)event.payload;
        if (event.flags & IS_MARKED)
            map_remove(&holdback->undecided, event.frame);
        else if (event.point || event.kind == EVENT_THREAD_END)
            VECTOR_PUSH(&holdback->out, event);
    }
    batch->events = holdback->out.items;
    batch->event_count = holdback->out.count;
}

void holdback_pass(struct holdback *holdback, struct catalog *catalog, struct batch *batch)
{
    forget_delivered(holdback);
    for (const struct event *event = batch->events; event < batch->events + batch->event_count;
         event++) {
        bool is_marked = event->flags & IS_MARKED;
        if (is_marked && event->kind == EVENT_EXIT) {
            add_decided_exit(holdback, catalog, *event);
            continue;
        }
        add_event(holdback, *event);
        if (is_marked)
            map_put(&holdback->undecided, event->frame,
                    holdback->forgotten + holdback->events.count);
    }
    let_out(holdback, batch);
}

void holdback_free(struct holdback *holdback)
{
    VECTOR_FREE(&holdback->events);
    VECTOR_FREE(&holdback->out);
    buffer_free(&holdback->payloads);
    map_free(&holdback->undecided);
}
