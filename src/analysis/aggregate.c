#include "analysis/aggregate.h"

struct aggregate *aggregate_new(const struct catalog *catalog, const struct grouping_fields *fields)
{
    struct aggregate *aggregate = NEW(struct aggregate);
    aggregate->catalog = catalog;
    grouping_init(&aggregate->grouping, catalog, fields ? fields : &(struct grouping_fields){0});
    return aggregate;
}

static void clear_row(const struct aggregate *aggregate, struct row *row)
{
    row->count = 0;
    struct measures *measures = row->measures;
    if (!measures)
        return;
    durations_free(&measures->durations);
    VECTOR_FREE(&measures->histogram.bars);
    *measures = (struct measures){.presence = measures->presence};
    memset(measures->sums, 0, aggregate->grouping.sum_count * sizeof *measures->sums);
}

void aggregate_clear(struct aggregate *aggregate)
{
    VECTOR_EACH (row, &aggregate->rows)
        clear_row(aggregate, row);
}

void aggregate_free(struct aggregate *aggregate)
{
    if (!aggregate)
        return;
    aggregate_clear(aggregate);
    grouping_free(&aggregate->grouping);
    VECTOR_FREE(&aggregate->rows);
    VECTOR_FREE(&aggregate->keys);
    map_free(&aggregate->key_index);
    map_free(&aggregate->type_points);
    map_free(&aggregate->named_contexts);
    open_calls_free(&aggregate->open);
    buffer_free(&aggregate->scratch);
    pool_free(&aggregate->pool);
    free(aggregate);
}

struct row_key aggregate_key(const struct aggregate *aggregate, uint32_t row)
{
    return aggregate->grouping.key_count ? aggregate->keys.items[row]
                                         : (struct row_key){.point = row};
}

const struct measures *row_measures(const struct row *row)
{
    static const struct measures none;
    return row->measures ? row->measures : &none;
}

uint64_t row_scaled_count(const struct row *row)
{
    const struct measures *measures = row->measures;
    if (!measures || !measures->running_ns || measures->running_ns >= measures->enabled_ns)
        return row->count;
    return (uint64_t)((__uint128_t)row->count * measures->enabled_ns / measures->running_ns);
}

static inline struct measures *measures_of(struct aggregate *aggregate, struct row *row)
{
    if (UNLIKELY(!row->measures))
        row->measures =
            pool_allocate(&aggregate->pool, sizeof(struct measures) +
                                                aggregate->grouping.sum_count * sizeof(struct sum));
    return row->measures;
}

static inline uint32_t row_of_point(struct aggregate *aggregate, uint32_t point)
{
    if (UNLIKELY(point >= aggregate->rows.count))
        VECTOR_EXTEND(&aggregate->rows, (size_t)point + 1);
    return point;
}

static uint32_t first_of_kind(struct map *firsts, uint64_t kind, uint32_t id)
{
    if (id && !map_get(firsts, kind))
        map_put(firsts, kind, id);
    return (uint32_t)map_get(firsts, kind);
}

/* The row of a point with the values that are in `scratch`. */
static uint32_t row_of_key(struct aggregate *aggregate, uint32_t point)
{
    if (aggregate->grouping.joins_points)
        point = first_of_kind(&aggregate->type_points,
                              catalog_point(aggregate->catalog, point)->type, point);
    const struct buffer *values = &aggregate->scratch;
    for (uint64_t hash = hash_bytes(values->data, values->size) ^ hash_number(point);; hash++) {
        uint64_t entry = map_get(&aggregate->key_index, hash);
        if (!entry) {
            const char *copy = pool_text(&aggregate->pool, (char *)values->data, values->size);
            VECTOR_PUSH(&aggregate->keys,
                        (struct row_key){point, (uint32_t)values->size, (const uint8_t *)copy});
            VECTOR_PUSH(&aggregate->rows, (struct row){0});
            entry = aggregate->rows.count;
            map_put(&aggregate->key_index, hash, entry);
        }
        const struct row_key *key = &aggregate->keys.items[entry - 1];
        if (key->point == point && key->size == values->size &&
            memcmp(key->values, values->data, key->size) == 0)
            return (uint32_t)entry - 1;
    }
}

uint32_t aggregate_row_without_key(struct aggregate *aggregate, uint32_t point)
{
    if (!aggregate->grouping.key_count)
        return row_of_point(aggregate, point);
    aggregate->scratch.size = 0;
    for (size_t i = 0; i < aggregate->grouping.key_count; i++)
        buffer_byte(&aggregate->scratch, VALUE_ABSENT);
    return row_of_key(aggregate, point);
}

static const struct field_use *uses_of(struct aggregate *aggregate, uint32_t point)
{
    return grouping_uses(&aggregate->grouping, catalog_point(aggregate->catalog, point)->type);
}

static void append_named_context(struct aggregate *aggregate, uint32_t context)
{
    const char *comm = catalog_context(aggregate->catalog, context)->comm;
    value_write_number(&aggregate->scratch, VALUE_UNSIGNED,
                       first_of_kind(&aggregate->named_contexts, (uintptr_t)comm, context));
}

/* Leaves the event's key in `scratch`. Returns false if a value may yet come with an exit. */
static bool gather_key(struct aggregate *aggregate, const struct event *event)
{
    const struct field_use *uses = uses_of(aggregate, event->point);
    struct buffer *key = &aggregate->scratch;
    bool whole = true;
    key->size = 0;
    for (size_t i = 0; i < aggregate->grouping.key_count; i++) {
        size_t start = key->size;
        grouping_append_value(&aggregate->grouping, uses[i], event, key);
        if (uses[i].source == FIELD_PAYLOAD || uses[i].source == FIELD_DURATION)
            whole &= key->data[start] != VALUE_ABSENT;
    }
    return whole;
}

static uint32_t row_of_event(struct aggregate *aggregate, const struct event *event)
{
    if (!aggregate->grouping.key_count)
        return row_of_point(aggregate, event->point);
    gather_key(aggregate, event);
    return row_of_key(aggregate, event->point);
}

static void measure_fields(struct aggregate *aggregate, struct row *row, const struct event *event)
{
    const struct grouping *grouping = &aggregate->grouping;
    const struct field_use *uses = uses_of(aggregate, event->point);
    for (size_t i = grouping->key_count; i < grouping->names.count; i++) {
        if (uses[i].source == FIELD_MISSING)
            continue;
        aggregate->scratch.size = 0;
        grouping_append_value(grouping, uses[i], event, &aggregate->scratch);
        struct cursor encoded = cursor_over(aggregate->scratch.data, aggregate->scratch.size);
        struct value value = value_read(&encoded);
        struct measures *measures = measures_of(aggregate, row);
        size_t sum = i - grouping->key_count;
        bool is_id = uses[i].source == FIELD_COMM || uses[i].source == FIELD_STACK;
        if (is_id || !(sum < grouping->sum_count ? sum_add(&measures->sums[sum], &value)
                                                 : histogram_add(&measures->histogram, &value)))
            measures->unmeasured += value.kind != VALUE_ABSENT;
    }
}

/*
 * The functions from here to add_event take `grouped` as a constant, so that the usual case
 * compiles to a loop of its own with nothing of keys in it.
 */
#define SPECIALISED static inline __attribute__((always_inline))

SPECIALISED void add_enter(struct aggregate *aggregate, const struct event *event, bool grouped)
{
    /* A call whose key is not known until its exit is meanwhile under the row without a key. */
    bool keyed = grouped && aggregate->grouping.key_count;
    bool awaits_key = keyed && !gather_key(aggregate, event);
    uint32_t id = !keyed       ? row_of_point(aggregate, event->point)
                  : awaits_key ? aggregate_row_without_key(aggregate, event->point)
                               : row_of_key(aggregate, event->point);
    struct row *row = &aggregate->rows.items[id];
    row->count += !awaits_key;

    struct call_stack *stack = open_calls_of(&aggregate->open, aggregate->catalog, event->context);
    bool outermost = presence_enter(&aggregate->open, &measures_of(aggregate, row)->presence, id);
    VECTOR_PUSH(&stack->calls, (struct open_call){event->time, 0, event->point, event->stack, id,
                                                  outermost, awaits_key});
}

SPECIALISED void add_exit(struct aggregate *aggregate, const struct event *event, bool grouped)
{
    struct call_stack *stack = open_calls_of(&aggregate->open, aggregate->catalog, event->context);
    const struct open_call *call = call_stack_pop(stack, event->value);
    if (UNLIKELY(!call))
        return;
    struct row *row = &aggregate->rows.items[call->id];
    if (call->outermost)
        presence_leave(&aggregate->open, &row->measures->presence, call->id);

    if (grouped) {
        struct event whole = *event;
        whole.point = call->point;
        whole.stack = call->stack ? call->stack : event->stack;
        uint32_t id = call->awaits_key ? row_of_event(aggregate, &whole) : call->id;
        row = &aggregate->rows.items[id];
        row->count += call->awaits_key;
        measures_of(aggregate, row);
        measure_fields(aggregate, row, &whole);
    }
    struct measures *measures = row->measures;
    measures->total_ns += call->outermost ? event->value : 0;
    measures->self_ns += call_self_ns(call, event->value);
    durations_add(&measures->durations, event->value);
}

SPECIALISED void add_event(struct aggregate *aggregate, const struct event *event, bool grouped)
{
    if (event->kind == EVENT_ENTER) {
        add_enter(aggregate, event, grouped);
    } else if (event->kind == EVENT_EXIT) {
        add_exit(aggregate, event, grouped);
    } else {
        uint32_t id =
            grouped ? row_of_event(aggregate, event) : row_of_point(aggregate, event->point);
        struct row *row = &aggregate->rows.items[id];
        row->count++;
        if (event->kind == EVENT_SAMPLE)
            measures_of(aggregate, row)->period += event->value;
        if (grouped)
            measure_fields(aggregate, row, event);
    }
}

void aggregate_add_events(struct aggregate *aggregate, const struct event *events, size_t count)
{
    if (aggregate->grouping.names.count)
        for (size_t i = 0; i < count; i++)
            add_event(aggregate, &events[i], true);
    else
        for (size_t i = 0; i < count; i++)
            add_event(aggregate, &events[i], false);
    if (count)
        aggregate->latest_time = events[count - 1].time;
}

void aggregate_add_totals(struct aggregate *aggregate, const struct total *totals, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t id = aggregate_row_without_key(aggregate, totals[i].point);
        struct row *row = &aggregate->rows.items[id];
        row->count += totals[i].count;
        if (totals[i].enabled_ns) {
            measures_of(aggregate, row)->enabled_ns += totals[i].enabled_ns;
            row->measures->running_ns += totals[i].running_ns;
        }
    }
}

static void end_open_calls(struct aggregate *aggregate)
{
    for (uint32_t holder = 0; holder < aggregate->open.stacks.count; holder++) {
        struct call_stack *stack = &aggregate->open.stacks.items[holder];
        for (size_t left = stack->calls.count; left; left--) {
            struct event exit = {
                .time = aggregate->latest_time,
                .value = aggregate->latest_time - stack->calls.items[left - 1].start,
                .context = holder,
                .cpu = EVENT_NO_CPU,
                .kind = EVENT_EXIT,
            };
            aggregate_add_events(aggregate, &exit, 1);
        }
    }
}

static void move_row(struct aggregate *aggregate, struct row *from, struct row *into)
{
    into->count += from->count;
    if (from->measures) {
        struct measures *measures = measures_of(aggregate, into);
        measures->total_ns += from->measures->total_ns;
        measures->self_ns += from->measures->self_ns;
        measures->period += from->measures->period;
        measures->unmeasured += from->measures->unmeasured;
        durations_merge(&measures->durations, &from->measures->durations);
        VECTOR_EACH (bar, &from->measures->histogram.bars)
            histogram_add_to_bucket(&measures->histogram, bar->bucket, bar->count);
        for (size_t i = 0; i < aggregate->grouping.sum_count; i++)
            sum_merge(&measures->sums[i], &from->measures->sums[i]);
    }
    clear_row(aggregate, from);
}

/* The row whose key differs at most in having, for a thread, the first one of that name. */
static uint32_t row_by_final_names(struct aggregate *aggregate, struct row_key key)
{
    const struct field_use *uses = uses_of(aggregate, key.point);
    struct cursor values = cursor_over(key.values, key.size);
    aggregate->scratch.size = 0;
    for (size_t i = 0; i < aggregate->grouping.key_count; i++) {
        struct cursor value = values;
        value_skip(&values);
        if (uses[i].source == FIELD_COMM && *value.at != VALUE_ABSENT)
            append_named_context(aggregate, (uint32_t)value_read(&value).number);
        else
            buffer_append(&aggregate->scratch, value.at, (size_t)(values.at - value.at));
    }
    return row_of_key(aggregate, key.point);
}

static bool groups_by_name(const struct grouping *grouping)
{
    for (size_t i = 0; i < grouping->key_count; i++)
        if (field_built_in(grouping->names.items[i]) == FIELD_COMM)
            return true;
    return false;
}

void aggregate_join_names(struct aggregate *aggregate)
{
    if (!groups_by_name(&aggregate->grouping))
        return;
    map_free(&aggregate->named_contexts);
    for (uint32_t id = 0; id < aggregate->keys.count; id++) {
        uint32_t named = row_by_final_names(aggregate, aggregate->keys.items[id]);
        if (named != id)
            move_row(aggregate, &aggregate->rows.items[id], &aggregate->rows.items[named]);
    }
}

void aggregate_finish(struct aggregate *aggregate)
{
    end_open_calls(aggregate);
    aggregate_join_names(aggregate);
}

bool batch_has_counter_totals(const struct batch *batch, const struct catalog *catalog)
{
    for (size_t i = 0; i < batch->total_count; i++) {
        uint32_t type = catalog_point(catalog, batch->totals[i].point)->type;
        if (catalog_type(catalog, type)->role == ROLE_COUNTER)
            return true;
    }
    return false;
}
