#include "analysis/slow/history.h"

#include "base/buckets.h"
#include "stream/value.h"

#include <math.h>

#define MOST_ARGUMENTS 256

/* Beside the indexes of fields, in the keys of arguments. */
enum {
    KEY_OF_THREAD = -1,
    KEY_OF_CALLER = -2,
};

struct part_sums sums_of(const struct sums_table *table, uint32_t id)
{
    uint64_t found = map_get(&table->index, id);
    return found ? table->all.items[found - 1] : (struct part_sums){.id = id};
}

/* Returns whether the table has grown. */
static bool add_sums(struct sums_table *table, struct part_sums more)
{
    uint64_t found = map_get(&table->index, more.id);
    if (!found) {
        VECTOR_PUSH(&table->all, more);
        map_put(&table->index, more.id, table->all.count);
        return true;
    }
    struct part_sums *sums = &table->all.items[found - 1];
    sums->calls += more.calls;
    sums->count += more.count;
    sums->self_ns += more.self_ns;
    sums->total += more.total;
    return false;
}

static void add_numbers(struct band *band, size_t argument, const struct number_sums *more)
{
    VECTOR_EXTEND(&band->numbers, argument + 1);
    struct number_sums *sums = &band->numbers.items[argument];
    sums->min = sums->calls ? MIN(sums->min, more->min) : more->min;
    sums->max = sums->calls ? MAX(sums->max, more->max) : more->max;
    sums->calls += more->calls;
    sums->sum += more->sum;
    sums->squares += more->squares;
}

static void add_calls(struct call_sums *sums, const struct call_sums *more)
{
    sums->min_ns = sums->calls ? MIN(sums->min_ns, more->min_ns) : more->min_ns;
    sums->max_ns = MAX(sums->max_ns, more->max_ns);
    sums->calls += more->calls;
    sums->total_ns += more->total_ns;
    sums->own_ns += more->own_ns;
    sums->crowded += more->crowded;
}

void band_merge(struct band *into, const struct band *from)
{
    add_calls(&into->calls, &from->calls);
    VECTOR_EACH (sums, &from->parts.all)
        add_sums(&into->parts, *sums);
    VECTOR_EACH (sums, &from->values.all)
        add_sums(&into->values, *sums);
    for (size_t i = 0; i < from->numbers.count; i++)
        if (from->numbers.items[i].calls)
            add_numbers(into, i, &from->numbers.items[i]);
}

void band_free(struct band *band)
{
    VECTOR_FREE(&band->parts.all);
    VECTOR_FREE(&band->values.all);
    VECTOR_FREE(&band->numbers);
    map_free(&band->parts.index);
    map_free(&band->values.index);
}

static struct band *band_of(struct history *history, uint64_t duration)
{
    uint32_t rank = 2 * duration_bucket(duration) + (duration > history->above_ns);
    if (!map_get(&history->band_index, rank)) {
        VECTOR_PUSH(&history->bands, (struct band){.rank = rank});
        map_put(&history->band_index, rank, history->bands.count);
    }
    return &history->bands.items[map_get(&history->band_index, rank) - 1];
}

/* The arguments of one call on their way into its band. */
struct adding {
    struct history *history;
    struct band *band;
};

/* `owner` is the name of the struct that it is a member of, or NULL. Gives NULL if there is no
 * room. */
static struct argument *find_argument(struct history *history, uint64_t key, const char *owner,
                                      const char *name, size_t length)
{
    if (!map_get(&history->argument_index, key) && history->arguments.count < MOST_ARGUMENTS) {
        char *whole = pool_format(&history->pool, "%s%s%.*s", owner ? owner : "", owner ? "." : "",
                                  (int)length, name);
        VECTOR_PUSH(&history->arguments, (struct argument){.name = whole});
        map_put(&history->argument_index, key, history->arguments.count);
    }
    uint64_t found = map_get(&history->argument_index, key);
    return found ? &history->arguments.items[found - 1] : NULL;
}

/* The value's index plus one; or 0 if its argument has no room for more. */
static uint32_t find_value(struct history *history, struct argument *argument, const uint8_t *bytes,
                           size_t size)
{
    uint32_t index = (uint32_t)(argument - history->arguments.items);
    uint64_t key = hash_bytes(bytes, size) + hash_number(index);
    uint64_t found = map_get(&history->value_index, key);
    if (!found && argument->values == history->most_values) {
        argument->has_more_values = true;
    } else if (!found) {
        argument->values++;
        VECTOR_PUSH(
            &history->values,
            (struct argument_value){index, (uint32_t)size, pool_copy(&history->pool, bytes, size)});
        map_put(&history->value_index, key, found = history->values.count);
    }
    return (uint32_t)found;
}

static void count_value(struct adding *adding, uint32_t found)
{
    if (found)
        adding->history->cells +=
            add_sums(&adding->band->values, (struct part_sums){found - 1, .calls = 1});
}

static void count_number(struct adding *adding, struct argument *argument,
                         const struct value *value)
{
    long double number;
    if (value->kind == VALUE_UNSIGNED)
        number = (long double)value->number;
    else if (value->kind == VALUE_SIGNED)
        number = (long double)(int64_t)value->number;
    else if ((value->kind == VALUE_FLOAT || value->kind == VALUE_DOUBLE) && isfinite(value->real))
        number = value->real;
    else
        return;
    argument->is_number = true;
    add_numbers(adding->band, (size_t)(argument - adding->history->arguments.items),
                &(struct number_sums){1, number, number * number, number, number});
}

/* Takes the next value from the payload. Each member of a struct is an argument by itself. */
static void take_argument(struct adding *adding, struct cursor *payload, uint64_t key,
                          const char *owner, struct value name)
{
    struct cursor whole = *payload;
    value_skip(payload);
    if (payload->failed || payload->at == whole.at || *whole.at == VALUE_ABSENT)
        return;
    const uint8_t *start = whole.at;
    struct value value = value_read(&whole);
    struct argument *argument = find_argument(adding->history, key, owner, name.text, name.length);
    if (!argument)
        return;
    if (value.kind != VALUE_STRUCT) {
        count_value(adding,
                    find_value(adding->history, argument, start, (size_t)(payload->at - start)));
        count_number(adding, argument, &value);
        return;
    }
    owner = argument->name;
    for (uint64_t i = 0; i < value.number && cursor_left(&whole); i++) {
        struct value member = value_read(&whole);
        take_argument(adding, &whole, hash_number(hash_number(key) + i), owner, member);
    }
}

/* A field that the enter has may be repeated at the exit, and counts once. */
static void take_fields(struct adding *adding, const struct event_type *type,
                        const struct call_facts *call)
{
    struct cursor enter = cursor_over(call->account->arguments.data, call->account->arguments.size);
    struct cursor exit = cursor_over(call->exit->payload, call->exit->payload_size);
    for (uint32_t i = 0; i < type->field_count; i++) {
        bool is_at_enter = cursor_left(&enter) && *enter.at != VALUE_ABSENT;
        struct value name = {.text = type->field_names[i], .length = strlen(type->field_names[i])};
        take_argument(adding, is_at_enter ? &enter : &exit, i, NULL, name);
        value_skip(is_at_enter ? &exit : &enter);
    }
}

static uint32_t find_circumstance(struct history *history, uint64_t key, const char *name,
                                  struct value value)
{
    struct argument *argument = find_argument(history, key, NULL, name, strlen(name));
    SCOPED_BUFFER bytes = {0};
    value_write(&bytes, &value);
    return argument ? find_value(history, argument, bytes.data, bytes.size) : 0;
}

/* The thread and the caller are mostly those of the call before. */
static void take_circumstances(struct adding *adding, int32_t tid, const char *caller)
{
    struct history *history = adding->history;
    if (tid != history->last_tid)
        history->value_of_tid =
            find_circumstance(history, (uint64_t)KEY_OF_THREAD, "[tid]",
                              (struct value){VALUE_SIGNED, .number = (uint64_t)tid});
    if (caller && caller != history->last_caller)
        history->value_of_caller =
            find_circumstance(history, (uint64_t)KEY_OF_CALLER, "[caller]",
                              (struct value){VALUE_NAME, .text = caller, .length = strlen(caller)});
    history->last_tid = tid;
    history->last_caller = caller;
    count_value(adding, history->value_of_tid);
    count_value(adding, caller ? history->value_of_caller : 0);
}

static void keep_if_slowest(struct history *history, const struct call_facts *call)
{
    struct ended_call *place = &history->slowest[SLOWEST_CALLS - 1];
    if (call->exit->value <= place->duration)
        return;
    struct ended_call kept = *place;
    for (; place > history->slowest && place[-1].duration < call->exit->value; place--)
        *place = place[-1];
    kept.start = call->account->start;
    kept.duration = call->exit->value;
    kept.context = call->exit->context;
    kept.payloads[0].size = kept.payloads[1].size = 0;
    buffer_append(&kept.payloads[0], call->account->arguments.data, call->account->arguments.size);
    buffer_append(&kept.payloads[1], call->exit->payload, call->exit->payload_size);
    *place = kept;
}

void history_add(struct history *history, const struct catalog *catalog,
                 const struct call_facts *call)
{
    uint64_t duration = call->exit->value;
    if (call->exit->flags & (EVENT_BEGAN_EARLIER | EVENT_UNFINISHED)) {
        history->cut_calls++;
        history->longest_cut_ns = MAX(history->longest_cut_ns, duration);
        return;
    }
    const struct call_sums one = {
        1,        duration, duration - MIN(duration, call->account->inner_ns),
        duration, duration, call->is_crowded};
    add_calls(&history->calls, &one);
    if (history->is_given_up)
        return;
    struct adding adding = {history, band_of(history, duration)};
    add_calls(&adding.band->calls, &one);
    VECTOR_EACH (amount, &call->account->amounts)
        history->cells +=
            add_sums(&adding.band->parts, (struct part_sums){amount->part, 1, amount->count,
                                                             amount->self_ns, amount->total});

    take_circumstances(&adding, catalog_context(catalog, call->exit->context)->tid, call->caller);
    take_fields(&adding, catalog_type(catalog, catalog_point(catalog, history->point)->type), call);
    keep_if_slowest(history, call);
}

void history_give_up(struct history *history)
{
    VECTOR_EACH (band, &history->bands)
        band_free(band);
    VECTOR_FREE(&history->bands);
    VECTOR_FREE(&history->arguments);
    VECTOR_FREE(&history->values);
    map_free(&history->band_index);
    map_free(&history->argument_index);
    map_free(&history->value_index);
    for (size_t i = 0; i < SLOWEST_CALLS; i++) {
        buffer_free(&history->slowest[i].payloads[0]);
        buffer_free(&history->slowest[i].payloads[1]);
    }
    pool_free(&history->pool);
    history->cells = 0;
    history->is_given_up = true;
}
