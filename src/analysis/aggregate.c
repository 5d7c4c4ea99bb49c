#include "analysis/aggregate.h"

#include "stream/system_calls.h"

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
    map_free(&aggregate->joined_points);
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

bool aggregate_is_approximate(const struct aggregate *aggregate, uint32_t row)
{
    struct row_key key = aggregate_key(aggregate, row);
    return aggregate->grouping.joins_points
               ? key.approximate
               : catalog_point(aggregate->catalog, key.point)->approximate;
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

/* The point that stands for all those of a type, or for all system calls. */
static uint32_t joined_point(struct aggregate *aggregate, uint32_t point)
{
    uint32_t first = (uint32_t)map_get(&aggregate->joined_points, point);
    if (LIKELY(first || !point))
        return first;
    uint64_t type = point_is_system_call(aggregate->catalog, point)
                        ? 0
                        : catalog_point(aggregate->catalog, point)->type;
    bool is_selected = aggregate->selects && aggregate->selects(aggregate->selects_data, point);
    first = first_of_kind(&aggregate->type_points, type << 1 | is_selected, point);
    map_put(&aggregate->joined_points, point, first);
    return first;
}

/* The row of a point with the values that are in `scratch`. */
static uint32_t row_of_key(struct aggregate *aggregate, uint32_t point)
{
    if (aggregate->grouping.joins_points)
        point = joined_point(aggregate, point);
    const struct buffer *values = &aggregate->scratch;
    for (uint64_t hash = hash_bytes(values->data, values->size) ^ hash_number(point);; hash++) {
        uint64_t entry = map_get(&aggregate->key_index, hash);
        if (!entry) {
            const char *copy = pool_text(&aggregate->pool, (char *)values->data, values->size);
            VECTOR_PUSH(&aggregate->keys, (struct row_key){point, (uint32_t)values->size,
                                                           .values = (const uint8_t *)copy});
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

/* False if the tally has no sum of its own for the field. */
static bool add_tallied_sum(struct sum *sum, struct field_use use, const struct tally *tally)
{
    struct sum found = {tally->total_ns, .count = tally->count};
    bool is_found = use.source == FIELD_DURATION && tally->is_of_calls;
    for (size_t i = 0; use.source == FIELD_PAYLOAD && i < tally->sum_count; i++)
        if (tally->sums[i].field == use.index) {
            found.whole = tally->sums[i].sum;
            is_found = true;
        }
    if (is_found)
        sum_merge(sum, &found);
    return is_found;
}

/* `tally` is NULL, or what the event is one hit of. */
static void measure_fields(struct aggregate *aggregate, struct row *row, const struct event *event,
                           const struct tally *tally)
{
    const uint64_t count = tally ? tally->count : 1;
    const struct grouping *grouping = &aggregate->grouping;
    if (grouping->names.count == grouping->key_count)
        return;
    const struct field_use *uses = uses_of(aggregate, event->point);
    for (size_t i = grouping->key_count; i < grouping->names.count; i++) {
        if (uses[i].source == FIELD_MISSING)
            continue;
        struct measures *measures = measures_of(aggregate, row);
        size_t index = i - grouping->key_count;
        struct sum *sum = index < grouping->sum_count ? &measures->sums[index] : NULL;
        if (tally && sum && add_tallied_sum(sum, uses[i], tally))
            continue;
        aggregate->scratch.size = 0;
        grouping_append_value(grouping, uses[i], event, &aggregate->scratch);
        struct cursor encoded = cursor_over(aggregate->scratch.data, aggregate->scratch.size);
        struct value value = value_read(&encoded);
        bool is_id = uses[i].source == FIELD_COMM || uses[i].source == FIELD_STACK;
        if (is_id || !(sum ? sum_add(sum, &value, count)
                           : histogram_add(&measures->histogram, &value, count)))
            measures->unmeasured += value.kind != VALUE_ABSENT ? count : 0;
    }
}

static void add_enter(struct aggregate *aggregate, const struct event *event)
{
    /* A call whose key is not known until its exit is meanwhile under the row without a key. */
    bool keyed = aggregate->grouping.key_count > 0;
    bool awaits_key = keyed && !gather_key(aggregate, event);
    uint32_t id = keyed && !awaits_key ? row_of_key(aggregate, event->point)
                                       : aggregate_row_without_key(aggregate, event->point);
    struct row *row = &aggregate->rows.items[id];
    row->count += !awaits_key && !aggregate->least_ns;

    struct call_stack *stack = open_calls_of(&aggregate->open, aggregate->catalog, event->context);
    bool outermost = presence_enter(&aggregate->open, &measures_of(aggregate, row)->presence, id);
    VECTOR_PUSH(&stack->calls, (struct open_call){event->time - event->value, 0, event->point,
                                                  event->stack, id, outermost, awaits_key});
}

static inline void credit_call(const struct aggregate *aggregate, struct measures *measures,
                               const struct open_call *call, const struct event *exit)
{
    uint64_t duration = exit->value;
    if (UNLIKELY(exit->flags))
        cut_counts_add(&measures->cut, exit->flags);
    if (UNLIKELY(exit_is_failed_system_call(aggregate->catalog, exit)))
        measures->errors++;
    if (call->outermost)
        measures->total_ns += duration;
    measures->self_ns += call_self_ns(call, duration);
    durations_add(&measures->durations, duration);
}

static void add_exit(struct aggregate *aggregate, const struct event *event)
{
    struct call_stack *stack = open_calls_of(&aggregate->open, aggregate->catalog, event->context);
    const struct open_call *call = call_stack_pop(stack, event->value);
    if (!call)
        return;
    if (call->outermost)
        presence_leave(&aggregate->open, &aggregate->rows.items[call->id].measures->presence,
                       call->id);
    if (is_too_short(event->value, event->flags, aggregate->least_ns))
        return call_stack_absorb(stack, event->value);
    struct event whole = *event;
    whole.point = call->point;
    whole.stack = call->stack ? call->stack : event->stack;
    uint32_t id = call->awaits_key ? row_of_event(aggregate, &whole) : call->id;
    struct row *row = &aggregate->rows.items[id];
    row->count += call->awaits_key || aggregate->least_ns;
    credit_call(aggregate, measures_of(aggregate, row), call, event);
    measure_fields(aggregate, row, &whole, NULL);
}

static inline void join_marks(struct aggregate *aggregate, uint32_t row, uint32_t point)
{
    if (aggregate->grouping.joins_points)
        aggregate->keys.items[row].approximate |=
            catalog_point(aggregate->catalog, point)->approximate;
}

static void add_tally(struct aggregate *aggregate, const struct event *event)
{
    struct tally tally;
    struct event hit;
    tally_read(event, &tally, &hit);
    uint32_t id = row_of_event(aggregate, &hit);
    struct row *row = &aggregate->rows.items[id];
    row->count += tally.count;
    join_marks(aggregate, id, hit.point);
    measure_fields(aggregate, row, &hit, &tally);
    if (!tally.is_of_calls)
        return;
    struct measures *measures = measures_of(aggregate, row);
    open_calls_of(&aggregate->open, aggregate->catalog, hit.context);
    if ((tally.flags & TALLY_IS_OUTERMOST) &&
        !presence_holds(&aggregate->open, &measures->presence, id))
        measures->total_ns += tally.total_ns;
    measures->self_ns += tally.self_ns;
    durations_add_many(&measures->durations, tally.count, tally.total_ns, tally.min_ns,
                       tally.max_ns);
}

static void add_event(struct aggregate *aggregate, const struct event *event)
{
    if (event->kind == EVENT_ENTER) {
        add_enter(aggregate, event);
    } else if (event->kind == EVENT_EXIT) {
        add_exit(aggregate, event);
    } else if (event->kind == EVENT_TALLY) {
        add_tally(aggregate, event);
    } else if (event->kind == EVENT_INNER_TIME) {
        call_stack_add_inner(open_calls_of(&aggregate->open, aggregate->catalog, event->context),
                             event->value);
    } else if (!(event->flags & EVENT_BEGAN_EARLIER)) { /* which only stands for an earlier one */
        uint32_t id = row_of_event(aggregate, event);
        struct row *row = &aggregate->rows.items[id];
        row->count++;
        join_marks(aggregate, id, event->point);
        if (event->kind == EVENT_SAMPLE)
            measures_of(aggregate, row)->period += event->value;
        measure_fields(aggregate, row, event, NULL);
    }
}

/*
 * What add_event does with ungrouped calls, for as long as nothing has to grow, with the stack in
 * registers. Returns the first event that it did not take.
 */
static const struct event *add_usual_calls(struct aggregate *aggregate, const struct event *event,
                                           const struct event *end)
{
    struct open_calls *open = &aggregate->open;
    const uint32_t context = event->context;
    struct call_stack *stack = open_calls_of(open, aggregate->catalog, context);
    if (!stack->calls.items)
        return event;
    struct row *const rows = aggregate->rows.items;
    struct open_call *const bottom = stack->calls.items, *const limit =
                                                             bottom + stack->calls.capacity;
    struct open_call *call = bottom + stack->calls.count;

    for (; event < end && event->context == context; event++) {
        if (event->kind == EVENT_ENTER) {
            uint32_t id = event->point;
            if (UNLIKELY(call == limit || id >= aggregate->rows.count || !rows[id].measures))
                break;
            rows[id].count++;
            bool outermost = presence_enter(open, &rows[id].measures->presence, id);
            *call++ =
                (struct open_call){event->time - event->value, 0, id, 0, id, outermost, false};
        } else {
            if (UNLIKELY(event->kind != EVENT_EXIT || call == bottom))
                break;
            if (--call > bottom)
                call[-1].inner_ns += event->value;
            struct measures *measures = rows[call->id].measures;
            if (call->outermost)
                presence_leave(open, &measures->presence, call->id);
            credit_call(aggregate, measures, call, event);
        }
    }
    stack->calls.count = (size_t)(call - bottom);
    return event;
}

void aggregate_add_events(struct aggregate *aggregate, const struct event *events, size_t count)
{
    if (!count)
        return;
    bool is_usual = !aggregate->grouping.names.count && !aggregate->least_ns;
    for (const struct event *event = events, *end = events + count; event < end;) {
        const struct event *first = event;
        if (is_usual && (event->kind == EVENT_ENTER || event->kind == EVENT_EXIT))
            event = add_usual_calls(aggregate, event, end);
        if (event == first)
            add_event(aggregate, event++);
    }
}

void aggregate_add_totals(struct aggregate *aggregate, const struct total *totals, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t id = aggregate_row_without_key(aggregate, totals[i].point);
        struct row *row = &aggregate->rows.items[id];
        row->count += totals[i].count;
        join_marks(aggregate, id, totals[i].point);
        if (totals[i].enabled_ns) {
            measures_of(aggregate, row)->enabled_ns += totals[i].enabled_ns;
            row->measures->running_ns += totals[i].running_ns;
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
        measures->cut.began_earlier += from->measures->cut.began_earlier;
        measures->cut.unfinished += from->measures->cut.unfinished;
        measures->errors += from->measures->errors;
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
        aggregate->keys.items[named].approximate |= aggregate->keys.items[id].approximate;
        if (named != id)
            move_row(aggregate, &aggregate->rows.items[id], &aggregate->rows.items[named]);
    }
}

struct open_time *aggregate_open_times(struct aggregate *aggregate, uint64_t time)
{
    bool is_joined = groups_by_name(&aggregate->grouping);
    struct open_time *times = NEW_ARRAY(struct open_time, aggregate->rows.count);
    VECTOR_EACH (stack, &aggregate->open.stacks) {
        uint64_t until = time;
        for (size_t depth = stack->calls.count; depth-- > 0;) {
            const struct open_call *call = &stack->calls.items[depth];
            uint32_t id = is_joined ? row_by_final_names(aggregate, aggregate->keys.items[call->id])
                                    : call->id;
            uint64_t so_far = time - MIN(call->start, time);
            times[id].total_ns += call->outermost ? so_far : 0;
            times[id].longest_ns = MAX(times[id].longest_ns, so_far);
            times[id].self_ns += call_self_ns(call, until - MIN(call->start, until));
            until = call->start;
        }
    }
    return times;
}

bool batch_has_counter_totals(const struct batch *batch, const struct catalog *catalog)
{
    for (size_t i = 0; i < batch->total_count && catalog_has_role(catalog, ROLE_COUNTER); i++) {
        uint32_t type = catalog_point(catalog, batch->totals[i].point)->type;
        if (catalog_type(catalog, type)->role == ROLE_COUNTER)
            return true;
    }
    return false;
}
