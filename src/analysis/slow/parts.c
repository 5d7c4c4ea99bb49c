#include "analysis/slow/parts.h"

#include "analysis/profile.h"
#include "stream/allocation.h"
#include "stream/lock_events.h"
#include "stream/names.h"
#include "stream/system_calls.h"
#include "stream/value.h"

/* The waits for any further locks are one part. */
#define MOST_NAMED_LOCKS 1000

/* What a part is looked up by, before it has a name. */
enum origin {
    OF_LOCK,
    OF_SITE,
    OF_TRACED_SYSTEM_CALL,
    OF_TIME_OFF_CPU,
};

static uint64_t origin_key(enum origin origin, uint64_t first, uint64_t second)
{
    return hash_bytes((uint64_t[]){origin, first, second}, 3 * sizeof(uint64_t));
}

/* The part of the name in hand, which is then emptied. */
static uint32_t part_named(struct part_table *table, enum part_kind kind, bool weighs_time)
{
    uint64_t key = hash_bytes(buffer_string(&table->name), table->name.size) + kind;
    if (!map_get(&table->by_name, key)) {
        const char *name = pool_text(&table->pool, buffer_string(&table->name), table->name.size);
        VECTOR_PUSH(&table->all, (struct part){name, kind, weighs_time});
        map_put(&table->by_name, key, table->all.count);
    }
    table->name.size = 0;
    return (uint32_t)map_get(&table->by_name, key) - 1;
}

static uint32_t remember(struct part_table *table, uint64_t key, uint32_t part)
{
    map_put(&table->by_origin, key, part + 1ULL);
    return part;
}

static uint32_t part_of_lock_wait(struct part_table *table, const struct event *enter)
{
    struct cursor payload = cursor_over(enter->payload, enter->payload_size);
    struct value lock = value_read(&payload);
    uint64_t key = origin_key(OF_LOCK, lock.length ? hash_bytes(lock.text, lock.length) : 0, 0);
    if (map_get(&table->by_origin, key))
        return (uint32_t)map_get(&table->by_origin, key) - 1;
    if (table->named_locks == MOST_NAMED_LOCKS) {
        buffer_text(&table->name, "waiting for other locks");
        return part_named(table, PART_LOCK_WAIT, true);
    }
    table->named_locks++;
    buffer_text(&table->name, "waiting for ");
    buffer_append(&table->name, lock.text, lock.length);
    return remember(table, key, part_named(table, PART_LOCK_WAIT, true));
}

static uint32_t part_of_allocation(struct part_table *table, const struct event *event)
{
    const struct catalog *catalog = table->catalog;
    table->wrappers.catalog = catalog;
    table->wrappers.resource =
        resource_of_event(catalog_type(catalog, catalog_point(catalog, event->point)->type)->name);
    uint32_t frame =
        catalog_stack(catalog, wrappers_find_site(&table->wrappers, event->stack))->frame;
    uint64_t key = origin_key(OF_SITE, event->point, frame);
    if (map_get(&table->by_origin, key))
        return (uint32_t)map_get(&table->by_origin, key) - 1;
    const char *allocator = point_symbol_name(catalog, event->point, &table->scratch);
    buffer_text(&table->name,
                allocator ? allocator : point_event_name(catalog, event->point, &table->scratch));
    if (frame)
        buffer_format(&table->name, " in %s",
                      frame_symbol_name(catalog, frame, false, &table->scratch));
    bool has_size = table->wrappers.resource != RESOURCE_DESCRIPTORS;
    return remember(table, key, part_named(table, has_size ? PART_ALLOCATION : PART_EVENT, false));
}

static uint32_t part_of_point(struct part_table *table, const struct event *event,
                              const struct event_type *type)
{
    const struct catalog *catalog = table->catalog;
    const char *symbol = point_symbol_name(catalog, event->point, &table->scratch);
    if (event->kind == EVENT_SAMPLE) {
        buffer_format(&table->name, "%s in %s", type->name, symbol ? symbol : "[unknown]");
        return part_named(table, PART_SAMPLE, type_weighs_time(type));
    }
    if (event->kind == EVENT_ENTER && symbol && type_is_system_call(type)) {
        buffer_text(&table->name, symbol);
        return part_named(table, PART_SYSTEM_CALL, true);
    }
    buffer_text(&table->name, point_shown_name(catalog, event->point, &table->scratch));
    if (event->kind != EVENT_ENTER)
        return part_named(table, PART_EVENT, false);
    bool is_span = context_holds_spans(catalog_context(catalog, event->context));
    return part_named(table, is_span ? PART_SPAN : PART_CALL, true);
}

uint32_t part_of_event(struct part_table *table, const struct event *event)
{
    VECTOR_EXTEND(&table->of_points, (size_t)event->point + 1);
    if (LIKELY(table->of_points.items[event->point]))
        return table->of_points.items[event->point] - 1;
    const struct catalog *catalog = table->catalog;
    const struct event_type *type =
        catalog_type(catalog, catalog_point(catalog, event->point)->type);
    if (type->role == ROLE_ALLOCATION)
        return part_of_allocation(table, event);
    if (event->kind == EVENT_ENTER && lock_type_of(type) == LOCK_WAIT_TYPE)
        return part_of_lock_wait(table, event);
    uint32_t part = part_of_point(table, event, type);
    table->of_points.items[event->point] = part + 1;
    return part;
}

/* The innermost frame of the program, which says what the thread waits for; or 0. */
static uint32_t waiting_frame(const struct catalog *catalog, uint32_t stack)
{
    for (; stack; stack = catalog_stack(catalog, stack)->caller) {
        uint32_t frame = catalog_stack(catalog, stack)->frame;
        if (!(catalog_frame(catalog, frame)->flags &
              (FRAME_KERNEL | FRAME_TRUNCATED | FRAME_INLINED)))
            return frame;
    }
    return 0;
}

uint32_t part_of_wait(struct part_table *table, const struct wait *wait, uint32_t inside)
{
    const struct part outer = table->all.items[inside];
    bool is_call = wait->kind == WAIT_SYSTEM_CALL;
    bool is_explained = outer.kind == PART_SYSTEM_CALL || outer.kind == PART_LOCK_WAIT;
    uint32_t frame = is_explained ? 0 : waiting_frame(table->catalog, wait->begin.stack);
    uint64_t key = is_call ? origin_key(OF_TRACED_SYSTEM_CALL, (uintptr_t)wait->name, 0)
                           : origin_key(OF_TIME_OFF_CPU, inside, frame);
    if (map_get(&table->by_origin, key))
        return (uint32_t)map_get(&table->by_origin, key) - 1;
    if (is_call) {
        buffer_text(&table->name, wait->name);
        return remember(table, key, part_named(table, PART_SYSTEM_CALL, true));
    }
    buffer_format(&table->name, "off CPU%s %s", outer.kind == PART_LOCK_WAIT ? "," : " in",
                  outer.name);
    const char *function =
        frame ? frame_symbol_name(table->catalog, frame, false, &table->scratch) : outer.name;
    if (strcmp(function, outer.name) != 0)
        buffer_format(&table->name, ", at %s", function);
    return remember(table, key, part_named(table, PART_OFF_CPU, true));
}

void part_table_free(struct part_table *table)
{
    VECTOR_FREE(&table->all);
    VECTOR_FREE(&table->of_points);
    wrappers_free(&table->wrappers);
    map_free(&table->by_origin);
    map_free(&table->by_name);
    buffer_free(&table->name);
    buffer_free(&table->scratch);
    pool_free(&table->pool);
}

const char *part_kind_name(enum part_kind kind)
{
    static const char *const names[] = {
        [PART_CALL] = "call",
        [PART_SYSTEM_CALL] = "system_call",
        [PART_LOCK_WAIT] = "lock",
        [PART_OFF_CPU] = "off_cpu",
        [PART_SPAN] = "span",
        [PART_SAMPLE] = "sample",
        [PART_ALLOCATION] = "allocation",
        [PART_EVENT] = "event",
    };
    return names[kind];
}
