#include "analysis/profile.h"

#include "base/units.h"
#include "stream/names.h"
#include "stream/value.h"

struct profile *profile_new(const struct catalog *catalog)
{
    struct profile *profile = NEW(struct profile);
    profile->catalog = catalog;
    VECTOR_PUSH(&profile->functions, (struct profile_function){0});
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    VECTOR_FREE(&profile->stacks);
    VECTOR_FREE(&profile->functions);
    VECTOR_FREE(&profile->departures);
    VECTOR_FREE(&profile->path);
    map_free(&profile->stack_index);
    map_free(&profile->function_index);
    map_free(&profile->frame_functions);
    map_free(&profile->thread_index);
    free(profile);
}

static void add_weight(struct profile *profile, uint32_t point, uint32_t stack, uint64_t weight)
{
    uint64_t key = (uint64_t)point << 32 | stack;
    uint64_t entry = map_get(&profile->stack_index, key);
    if (!entry) {
        VECTOR_PUSH(&profile->stacks, (struct profile_stack){.point = point, .stack = stack});
        entry = profile->stacks.count;
        map_put(&profile->stack_index, key, entry);
    }
    profile->stacks.items[entry - 1].count++;
    profile->stacks.items[entry - 1].weight += weight;
}

static void add_switch(struct profile *profile, const struct event *event)
{
    int32_t tid = catalog_context(profile->catalog, event->context)->tid;
    /* Every CPU's idle task is thread 0. */
    if (tid <= 0)
        return;
    uint64_t entry = map_get(&profile->thread_index, (uint64_t)tid);
    if (!entry) {
        VECTOR_PUSH(&profile->departures, (struct departure){0});
        entry = profile->departures.count;
        map_put(&profile->thread_index, (uint64_t)tid, entry);
    }
    struct departure *departure = &profile->departures.items[entry - 1];
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    bool leaves = value_read(&payload).number != 0;
    if (!leaves && departure->point)
        add_weight(profile, departure->point, departure->stack, event->time - departure->time);
    *departure = (struct departure){event->time, leaves ? event->point : 0, event->stack};
}

static const struct event_type *type_of(const struct profile *profile, uint32_t point)
{
    return catalog_type(profile->catalog, catalog_point(profile->catalog, point)->type);
}

void profile_add_events(struct profile *profile, const struct event *events, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &events[i];
        if (event->kind == EVENT_SAMPLE) {
            add_weight(profile, event->point, event->stack, MAX(event->value, 1));
        } else if (event->kind != EVENT_EXIT) {
            enum type_role role = type_of(profile, event->point)->role;
            if (role == ROLE_SWITCH)
                add_switch(profile, event);
            else if (event->stack && (role != ROLE_ALLOCATION || profile->with_allocations))
                add_weight(profile, event->point, event->stack, 1);
        }
    }
}

/* A function is its object, and its symbol and file; or its address if it has no symbol. */
static uint32_t intern_function(struct profile *profile, const struct frame *place,
                                struct profile_function function)
{
    uint64_t identity[] = {
        place->object,
        place->flags & (FRAME_INLINED | FRAME_TRUNCATED),
        place->symbol ? hash_bytes(place->symbol, strlen(place->symbol)) : place->address.value,
    };
    uint64_t key = hash_bytes(identity, sizeof identity);
    function.home = frame_home(place);
    for (uint32_t id; (id = (uint32_t)map_get(&profile->function_index, key)); key++) {
        const char **home = &profile->functions.items[id].home;
        *home = *home ? *home : function.home;
        if (!function.home || strcmp(*home, function.home) == 0)
            return id;
    }
    map_put(&profile->function_index, key, profile->functions.count);
    VECTOR_PUSH(&profile->functions, function);
    return (uint32_t)profile->functions.count - 1;
}

uint32_t profile_function_of_point(struct profile *profile, uint32_t point)
{
    const struct point *item = catalog_point(profile->catalog, point);
    struct frame place = {item->address, item->symbol, item->file, .object = item->object,
                          .flags = FRAME_AT_HOME};
    return intern_function(profile, &place, (struct profile_function){.point = point});
}

static uint32_t function_of_frame(struct profile *profile, uint32_t frame)
{
    uint32_t function = (uint32_t)map_get(&profile->frame_functions, frame);
    if (!function) {
        const struct frame *item = catalog_frame(profile->catalog, frame);
        function = intern_function(
            profile, item,
            (struct profile_function){.frame = frame, .inlined = item->flags & FRAME_INLINED});
        map_put(&profile->frame_functions, frame, function);
    }
    return function;
}

/*
 * Fills `path`, innermost first. A sample's point stands for its innermost real frame: in code
 * without symbols, it alone knows where the function starts.
 */
static void find_path(struct profile *profile, const struct profile_stack *entry)
{
    bool point_is_due = type_of(profile, entry->point)->role == ROLE_COUNTER;
    profile->path.count = 0;
    for (uint32_t at = entry->stack; at; at = catalog_stack(profile->catalog, at)->caller) {
        uint32_t frame = catalog_stack(profile->catalog, at)->frame;
        uint32_t flags = catalog_frame(profile->catalog, frame)->flags;
        if (point_is_due && !(flags & FRAME_INLINED)) {
            point_is_due = false;
            VECTOR_PUSH(&profile->path, profile_function_of_point(profile, entry->point));
            if (!(flags & FRAME_TRUNCATED))
                continue;
        }
        VECTOR_PUSH(&profile->path, function_of_frame(profile, frame));
    }
    if (point_is_due || !profile->path.count)
        VECTOR_PUSH(&profile->path, profile_function_of_point(profile, entry->point));
}

static void weigh_path(struct profile *profile, const struct profile_stack *entry)
{
    size_t mark = (size_t)(entry - profile->stacks.items) + 1;
    bool innermost = true;
    VECTOR_EACH (id, &profile->path) {
        struct profile_function *function = &profile->functions.items[*id];
        if (function->inlined || function->last_stack == mark)
            continue;
        function->last_stack = mark;
        function->inclusive += entry->weight;
        function->inclusive_count += entry->count;
        function->self += innermost ? entry->weight : 0;
        function->self_count += innermost ? entry->count : 0;
        innermost = false;
    }
}

uint64_t profile_weigh(struct profile *profile, uint32_t type)
{
    VECTOR_EACH (function, &profile->functions)
        *function = (struct profile_function){.frame = function->frame,
                                              .point = function->point,
                                              .inlined = function->inlined,
                                              .home = function->home};
    uint64_t whole = 0;
    VECTOR_EACH (entry, &profile->stacks) {
        if (catalog_point(profile->catalog, entry->point)->type != type)
            continue;
        find_path(profile, entry);
        weigh_path(profile, entry);
        whole += entry->weight;
    }
    return whole;
}

struct call_graph *profile_graph(struct profile *profile, uint32_t type, enum graph_shape shape)
{
    struct call_graph *graph = call_graph_new(profile->catalog, shape);
    VECTOR_EACH (entry, &profile->stacks) {
        if (catalog_point(profile->catalog, entry->point)->type != type)
            continue;
        find_path(profile, entry);
        uint32_t *labels = profile->path.items;
        for (size_t low = 0, high = profile->path.count - 1; low < high; low++, high--) {
            uint32_t inner = labels[low];
            labels[low] = labels[high];
            labels[high] = inner;
        }
        call_graph_add_stack(graph, labels, profile->path.count, entry->count, entry->weight);
    }
    return graph;
}

const char *profile_function_name(const struct profile *profile, uint32_t function,
                                  struct buffer *scratch)
{
    const struct profile_function *item = &profile->functions.items[function];
    if (item->frame)
        return frame_symbol_name(profile->catalog, item->frame, false, scratch);
    const char *name = point_symbol_name(profile->catalog, item->point, scratch);
    return name ? name : "[unknown]";
}

uint32_t profile_function_object(const struct profile *profile, uint32_t function)
{
    const struct profile_function *item = &profile->functions.items[function];
    return item->frame ? catalog_frame(profile->catalog, item->frame)->object
                       : catalog_point(profile->catalog, item->point)->object;
}

bool type_weighs_time(const struct event_type *type)
{
    return type->role == ROLE_SWITCH || unit_is_time(type->unit);
}

bool catalog_may_have_profile(const struct catalog *catalog)
{
    return catalog_has_role(catalog, ROLE_COUNTER) || catalog_has_role(catalog, ROLE_SWITCH) ||
           catalog_stack_end(catalog) > 1;
}
