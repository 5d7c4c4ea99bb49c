#include "analysis/functions.h"

#include "spec/pattern.h"
#include "stream/languages.h"
#include "stream/names.h"

void function_table_init(struct function_table *table, const struct catalog *catalog)
{
    *table = (struct function_table){.catalog = catalog};
    VECTOR_PUSH(&table->all, (struct known_function){0});
}

void function_table_free(struct function_table *table)
{
    VECTOR_FREE(&table->all);
    VECTOR_FREE(&table->by_frame);
    VECTOR_FREE(&table->path);
    map_free(&table->index);
    map_free(&table->by_point);
}

static uint32_t intern(struct function_table *table, const struct frame *place)
{
    uint64_t identity[] = {
        place->object,
        place->flags & (FRAME_INLINED | FRAME_TRUNCATED),
        place->symbol ? hash_bytes(place->symbol, strlen(place->symbol)) : place->address.value,
    };
    uint64_t key = hash_bytes(identity, sizeof identity);
    const char *home = frame_home(place);
    for (uint32_t id; (id = (uint32_t)map_get(&table->index, key)); key++) {
        struct known_function *known = &table->all.items[id];
        known->home = known->home ? known->home : home;
        if (!home || strcmp(known->home, home) == 0)
            return id;
    }
    map_put(&table->index, key, table->all.count);
    VECTOR_PUSH(&table->all,
                (struct known_function){.home = home, .inlined = place->flags & FRAME_INLINED});
    return (uint32_t)table->all.count - 1;
}

uint32_t function_of_point(struct function_table *table, uint32_t point)
{
    uint32_t id = (uint32_t)map_get(&table->by_point, point);
    if (id)
        return id;
    const struct point *item = catalog_point(table->catalog, point);
    /* A probe on a line has the file of that line, which may be a header's. */
    bool is_at_start = catalog_type(table->catalog, item->type)->naming != NAMING_BY_LINE;
    id = intern(table,
                &(struct frame){item->address, item->symbol, item->file, .object = item->object,
                                .flags = is_at_start ? FRAME_AT_HOME : 0});
    if (!table->all.items[id].point)
        table->all.items[id].point = point;
    map_put(&table->by_point, point, id);
    return id;
}

uint32_t function_of_frame(struct function_table *table, uint32_t frame)
{
    VECTOR_EXTEND(&table->by_frame, (size_t)frame + 1);
    uint32_t *id = &table->by_frame.items[frame];
    if (LIKELY(*id))
        return *id;
    *id = intern(table, catalog_frame(table->catalog, frame));
    if (!table->all.items[*id].frame)
        table->all.items[*id].frame = frame;
    return *id;
}

/*
 * A sample's point stands for its innermost real frame: in code without symbols, it alone knows
 * where the function starts.
 */
void function_table_trace(struct function_table *table, uint32_t point, uint32_t stack)
{
    const struct catalog *catalog = table->catalog;
    bool point_is_due =
        catalog_type(catalog, catalog_point(catalog, point)->type)->role == ROLE_COUNTER;
    table->path.count = 0;
    if (point_is_due && catalog_object(catalog, catalog_point(catalog, point)->object)->language) {
        /* What the interpreter does for a function is that function's own time. */
        uint32_t from_language = catalog_stack_without_interpreter(catalog, stack);
        point_is_due = frame_language(catalog, catalog_stack(catalog, from_language)->frame);
        if (point_is_due)
            stack = from_language;
        else
            VECTOR_PUSH(&table->path, (struct path_step){function_of_point(table, point), 0});
    }
    for (; stack; stack = catalog_stack(catalog, stack)->caller) {
        uint32_t frame = catalog_stack(catalog, stack)->frame;
        uint32_t flags = catalog_frame(catalog, frame)->flags;
        if (point_is_due && !(flags & FRAME_INLINED)) {
            point_is_due = false;
            VECTOR_PUSH(&table->path, (struct path_step){function_of_point(table, point),
                                                         flags & FRAME_TRUNCATED ? 0 : frame});
            if (!(flags & FRAME_TRUNCATED))
                continue;
        }
        VECTOR_PUSH(&table->path, (struct path_step){function_of_frame(table, frame), frame});
    }
    if (point_is_due || !table->path.count)
        VECTOR_PUSH(&table->path, (struct path_step){function_of_point(table, point), 0});
}

const char *function_name(const struct function_table *table, uint32_t function,
                          struct buffer *scratch)
{
    const struct known_function *item = &table->all.items[function];
    if (item->frame)
        return frame_symbol_name(table->catalog, item->frame, false, scratch);
    const char *name = point_symbol_name(table->catalog, item->point, scratch);
    return name ? name : "[unknown]";
}

uint32_t function_object(const struct function_table *table, uint32_t function)
{
    const struct known_function *item = &table->all.items[function];
    return item->frame ? catalog_frame(table->catalog, item->frame)->object
                       : catalog_point(table->catalog, item->point)->object;
}

static bool is_in_scheduler(const struct frame *frame)
{
    static const char *const names[] = {
        "schedule",          "schedule_*",     "__schedule*",    "io_schedule*",
        "preempt_schedule*", "*cond_resched*", "context_switch", "*_task_switch*",
        "perf_event_task_*", "__perf_*",       "perf_sw*",       "rt_mutex_schedule",
    };
    for (size_t i = 0; (frame->flags & FRAME_KERNEL) && frame->symbol && i < COUNT_OF(names); i++)
        if (glob_matches(names[i], frame->symbol))
            return true;
    return false;
}

uint32_t stack_without_scheduler(const struct catalog *catalog, uint32_t stack)
{
    const struct stack_node *node = catalog_stack(catalog, stack);
    for (; node->caller && is_in_scheduler(catalog_frame(catalog, node->frame));
         node = catalog_stack(catalog, stack))
        stack = node->caller;
    return stack;
}
