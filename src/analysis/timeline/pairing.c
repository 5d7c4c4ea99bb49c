#include "analysis/timeline/pairing.h"

#include "stream/value.h"

#define PAIRED_LANES 2

struct pair_half {
    const char *name; /* NULL until the type has been looked at */
    enum lane lane;
    bool begins;
};

struct waiting_event {
    const char *name; /* NULL if none waits */
    enum lane lane;
    struct event event;
    struct buffer payload;
};

/* The kernel calls them sys_enter_read and sys_exit_read, or just sys_enter and sys_exit. */
static const char *system_call_name(const char *type_name, const char *marker)
{
    const char *found = strstr(type_name, marker);
    if (!found)
        return NULL;
    found += strlen(marker);
    if (!*found)
        return "syscall";
    return *found == '_' ? found + 1 : NULL;
}

static struct pair_half classify(const struct event_type *type)
{
    if (type->role == ROLE_SWITCH)
        return (struct pair_half){OFF_CPU_NAME, LANE_OFF_CPU, false};
    const char *entered = system_call_name(type->name, "syscalls:sys_enter");
    const char *name = entered ? entered : system_call_name(type->name, "syscalls:sys_exit");
    if (name)
        return (struct pair_half){name, LANE_SYSTEM_CALLS, entered != NULL};
    return (struct pair_half){type->name, LANE_MARKS, false};
}

static struct pair_half half_of(struct pairing *pairing, const struct event *event)
{
    uint32_t type = catalog_point(pairing->catalog, event->point)->type;
    VECTOR_EXTEND(&pairing->halves, (size_t)type + 1);
    if (!pairing->halves.items[type].name)
        pairing->halves.items[type] = classify(catalog_type(pairing->catalog, type));
    struct pair_half half = pairing->halves.items[type];
    if (half.lane == LANE_OFF_CPU) {
        struct cursor payload = cursor_over(event->payload, event->payload_size);
        half.begins = value_read(&payload).number != 0;
    }
    return half;
}

static void visit_alone(const struct pairing *pairing, enum lane lane, const struct event *event)
{
    pairing->visit(pairing->data, &(struct pair){.lane = lane, .begin = event});
}

static void give_up_on(const struct pairing *pairing, struct waiting_event *waiting)
{
    if (TAKE(waiting->name))
        visit_alone(pairing, waiting->lane, &waiting->event);
}

void pairing_add(struct pairing *pairing, const struct event *event)
{
    struct pair_half half = half_of(pairing, event);
    /* Every CPU's idle task is thread 0, so its events do not alternate. */
    if (half.lane == LANE_MARKS || catalog_context(pairing->catalog, event->context)->tid <= 0) {
        visit_alone(pairing, half.lane, event);
        return;
    }
    size_t thread = thread_of(&pairing->threads, pairing->catalog, event->context);
    VECTOR_EXTEND(&pairing->waiting, (thread + 1) * PAIRED_LANES);
    struct waiting_event *waiting = &pairing->waiting.items[thread * PAIRED_LANES + half.lane];
    if (!half.begins && waiting->name && strcmp(waiting->name, half.name) == 0) {
        struct pair pair = {half.lane, TAKE(waiting->name), &waiting->event, event};
        pairing->visit(pairing->data, &pair);
        return;
    }
    give_up_on(pairing, waiting);
    if (!half.begins) {
        visit_alone(pairing, half.lane, event);
        return;
    }
    waiting->name = half.name;
    waiting->lane = half.lane;
    waiting->event = *event;
    waiting->payload.size = 0;
    buffer_append(&waiting->payload, event->payload, event->payload_size);
    waiting->event.payload = waiting->payload.data;
}

void pairing_finish(struct pairing *pairing)
{
    VECTOR_EACH (waiting, &pairing->waiting)
        give_up_on(pairing, waiting);
}

void pairing_free(struct pairing *pairing)
{
    VECTOR_EACH (waiting, &pairing->waiting)
        buffer_free(&waiting->payload);
    VECTOR_FREE(&pairing->waiting);
    VECTOR_FREE(&pairing->halves);
    threads_free(&pairing->threads);
}
