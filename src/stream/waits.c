#include "stream/waits.h"

#include "stream/value.h"

/* What the events of one type are to a wait. */
struct wait_half {
    const char *name; /* NULL if they have nothing to do with one */
    enum wait_kind kind;
    bool begins; /* a switch says so in its first field instead */
};

struct open_wait {
    const char *name; /* NULL while the thread is in no wait of this kind */
    struct event begin;
    struct buffer payload;
};

static struct wait_half half_of_type(const struct event_type *type)
{
    if (type->role == ROLE_SWITCH)
        return (struct wait_half){OFF_CPU_NAME, WAIT_OFF_CPU, false};
    return (struct wait_half){type->system_call, WAIT_SYSTEM_CALL, !type->ends_system_call};
}

bool type_is_half_of_wait(const struct event_type *type)
{
    return half_of_type(type).name != NULL;
}

static void learn_new_types(struct waits *waits)
{
    for (size_t id = waits->halves.count; id < catalog_type_end(waits->catalog); id++) {
        VECTOR_PUSH(&waits->halves, half_of_type(catalog_type(waits->catalog, (uint32_t)id)));
        waits->has_halves |= VECTOR_LAST(&waits->halves)->name != NULL;
    }
}

static struct open_wait *slot_of(struct waits *waits, const struct context *thread,
                                 enum wait_kind kind)
{
    uint64_t key = (uint64_t)(uint32_t)thread->pid << 32 | (uint32_t)thread->tid;
    if (!map_get(&waits->slots, key)) {
        map_put(&waits->slots, key, waits->open.count + 1);
        VECTOR_EXTEND(&waits->open, waits->open.count + WAIT_KINDS);
    }
    return &waits->open.items[map_get(&waits->slots, key) - 1 + kind];
}

static void announce(const struct waits *waits, const struct wait *wait)
{
    if (waits->visit)
        waits->visit(waits->data, wait);
}

static void add_half(struct waits *waits, struct wait_half half, const struct event *event)
{
    const struct context *thread = catalog_context(waits->catalog, event->context);
    const struct wait alone = {half.kind, NULL, *event, *event};
    /* Every CPU's idle task is thread 0, so its events do not alternate. */
    if (thread->tid <= 0)
        return announce(waits, &alone);
    if (half.kind == WAIT_OFF_CPU) {
        struct cursor payload = cursor_over(event->payload, event->payload_size);
        half.begins = value_read(&payload).number != 0;
    }
    struct open_wait *open = slot_of(waits, thread, half.kind);
    const char *name = TAKE(open->name);
    if (name && !half.begins && strcmp(name, half.name) == 0)
        return announce(waits, &(struct wait){half.kind, name, open->begin, *event});
    if (name)
        announce(waits, &(struct wait){half.kind, NULL, open->begin, open->begin});
    if (!half.begins || (event->flags & EVENT_FINAL_SWITCH))
        return announce(waits, &alone);
    open->name = half.name;
    open->payload.size = 0;
    buffer_append(&open->payload, event->payload, event->payload_size);
    open->begin = *event;
    open->begin.payload = open->payload.data;
}

void waits_add(struct waits *waits, const struct event *events, size_t count)
{
    learn_new_types(waits);
    for (size_t i = 0; i < count && waits->has_halves; i++) {
        if (events[i].kind != EVENT_POINT)
            continue;
        uint32_t type = catalog_point(waits->catalog, events[i].point)->type;
        if (waits->halves.items[type].name)
            add_half(waits, waits->halves.items[type], &events[i]);
    }
}

/* After these calls the thread is gone, or goes on under another id. */
static bool never_returns(const char *name, size_t length)
{
    static const char *const names[] = {"exit", "exit_group", "execve", "execveat"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == length && memcmp(names[i], name, length) == 0)
            return true;
    return false;
}

/* A system call is known to be under way only if its end would have been an event. */
static bool expects_an_end(const struct waits *waits, const struct open_wait *open)
{
    if (never_returns(open->name, strlen(open->name)))
        return false;
    /* The tracepoint for all system calls has the name of each in a field. */
    struct cursor payload = cursor_over(open->begin.payload, open->begin.payload_size);
    while (cursor_left(&payload)) {
        struct value value = value_read(&payload);
        if (value.kind == VALUE_NAME && never_returns(value.text, value.length))
            return false;
    }
    VECTOR_EACH (half, &waits->halves)
        if (half->name && !half->begins && strcmp(half->name, open->name) == 0)
            return true;
    return false;
}

void waits_visit_open(const struct waits *waits, uint64_t time, wait_visitor *visit, void *data)
{
    for (size_t i = 0; i < waits->open.count; i++) {
        const struct open_wait *open = &waits->open.items[i];
        if (!open->name)
            continue;
        struct wait wait = {i % WAIT_KINDS, NULL, open->begin, open->begin};
        if (expects_an_end(waits, open)) {
            wait.name = open->name;
            wait.end = (struct event){.time = MAX(time, open->begin.time),
                                      .point = open->begin.point,
                                      .context = open->begin.context,
                                      .cpu = EVENT_NO_CPU,
                                      .flags = EVENT_UNFINISHED};
        }
        visit(data, &wait);
    }
}

void waits_cut(struct waits *waits, uint64_t time)
{
    waits_visit_open(waits, time, waits->visit, waits->data);
    VECTOR_EACH (open, &waits->open)
        open->name = NULL;
}

void waits_free(struct waits *waits)
{
    VECTOR_EACH (open, &waits->open)
        buffer_free(&open->payload);
    VECTOR_FREE(&waits->open);
    VECTOR_FREE(&waits->halves);
    map_free(&waits->slots);
}
