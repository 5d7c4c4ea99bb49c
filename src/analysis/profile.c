#include "analysis/profile.h"

#include "base/units.h"
#include "stream/tally.h"

struct profile *profile_new(const struct catalog *catalog)
{
    struct profile *profile = NEW(struct profile);
    profile->catalog = catalog;
    function_table_init(&profile->functions, catalog);
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    VECTOR_FREE(&profile->stacks);
    VECTOR_FREE(&profile->weights);
    function_table_free(&profile->functions);
    map_free(&profile->stack_index);
    open_calls_free(&profile->open);
    free(profile);
}

static struct profile_stack *add_weight(struct profile *profile, uint32_t point, uint32_t stack,
                                        uint64_t weight)
{
    uint64_t key = (uint64_t)point << 32 | stack;
    if (!map_get(&profile->stack_index, key)) {
        VECTOR_PUSH(&profile->stacks, (struct profile_stack){.point = point, .stack = stack});
        map_put(&profile->stack_index, key, profile->stacks.count);
    }
    struct profile_stack *entry = &profile->stacks.items[map_get(&profile->stack_index, key) - 1];
    entry->count++;
    entry->weight += weight;
    return entry;
}

void profile_add_waits(struct profile *profile, const struct wait *waits, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct wait *wait = &waits[i];
        uint8_t flags = wait->begin.flags | wait->end.flags;
        if (wait->kind != WAIT_OFF_CPU || !wait->name ||
            is_too_short(wait_duration(wait), flags, profile->least_ns))
            continue;
        struct profile_stack *entry =
            add_weight(profile, wait->begin.point, wait->begin.stack, wait_duration(wait));
        cut_counts_add(&entry->cut, flags);
    }
}

/* The stack is the enter's, but only the exit tells whether the call is long enough. */
static void add_call_if_long(struct profile *profile, const struct event *event)
{
    struct call_stack *stack = open_calls_of(&profile->open, profile->catalog, event->context);
    if (event->kind == EVENT_ENTER) {
        VECTOR_PUSH(&stack->calls, (struct open_call){.stack = event->stack});
        return;
    }
    const struct open_call *call = call_stack_pop(stack, event->value);
    if (call && call->stack && !is_too_short(event->value, event->flags, profile->least_ns))
        add_weight(profile, event->point, call->stack, 1);
}

void profile_add_events(struct profile *profile, const struct event *events, size_t count)
{
    const struct catalog *catalog = profile->catalog;
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &events[i];
        if (event->kind == EVENT_SAMPLE) {
            add_weight(profile, event->point, event->stack, MAX(event->value, 1));
        } else if (event->kind == EVENT_TALLY && event->stack) {
            struct tally tally;
            tally_read(event, &tally, NULL);
            add_weight(profile, event->point, event->stack, tally.count)->count += tally.count - 1;
        } else if ((event->kind == EVENT_ENTER || event->kind == EVENT_EXIT) && profile->least_ns) {
            add_call_if_long(profile, event);
        } else if (event->kind != EVENT_EXIT && event->stack) {
            enum type_role role =
                catalog_type(catalog, catalog_point(catalog, event->point)->type)->role;
            if (role != ROLE_SWITCH && role != ROLE_CRASH &&
                (role != ROLE_ALLOCATION || profile->with_allocations))
                add_weight(profile, event->point, event->stack, 1);
        }
    }
}

static void weigh_path(struct profile *profile, const struct profile_stack *entry)
{
    size_t mark = (size_t)(entry - profile->stacks.items) + 1;
    bool innermost = true;
    VECTOR_EXTEND(&profile->weights, profile->functions.all.count);
    VECTOR_EACH (step, &profile->functions.path) {
        struct profile_function *function = &profile->weights.items[step->function];
        if (profile->functions.all.items[step->function].inlined || function->last_stack == mark)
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
    profile->weights.count = 0;
    uint64_t whole = 0;
    VECTOR_EACH (entry, &profile->stacks) {
        if (catalog_point(profile->catalog, entry->point)->type != type)
            continue;
        function_table_trace(&profile->functions, entry->point, entry->stack);
        weigh_path(profile, entry);
        whole += entry->weight;
    }
    return whole;
}

struct call_graph *profile_graph(struct profile *profile, uint32_t type, enum graph_shape shape)
{
    struct call_graph *graph = call_graph_new(profile->catalog, shape);
    SCOPED_VECTOR(uint32_t) labels = {0};
    VECTOR_EACH (entry, &profile->stacks) {
        if (catalog_point(profile->catalog, entry->point)->type != type)
            continue;
        function_table_trace(&profile->functions, entry->point, entry->stack);
        labels.count = 0;
        for (size_t i = profile->functions.path.count; i-- > 0;)
            VECTOR_PUSH(&labels, profile->functions.path.items[i].function);
        call_graph_add_stack(graph, labels.items, labels.count, entry->count, entry->weight);
    }
    return graph;
}

bool type_weighs_time(const struct event_type *type)
{
    return type->role == ROLE_SWITCH || unit_is_time(type->unit);
}

bool catalog_may_have_profile(const struct catalog *catalog)
{
    return catalog_has_role(catalog, ROLE_COUNTER) || catalog_stack_end(catalog) > 1;
}
