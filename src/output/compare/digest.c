#include "output/compare/digest.h"

#include "analysis/heap/sites.h"
#include "analysis/locks.h"
#include "analysis/profile.h"
#include "base/json.h"
#include "base/units.h"
#include "output/places.h"
#include "output/report/rows.h"
#include "output/report/tallies.h"
#include "stream/names.h"

static const struct {
    const char *key, *title;
} quantities[DIGEST_KIND_END][QUANTITY_END] = {
    [DIGEST_COUNTER] = {[QUANTITY_COUNT] = {"count", "count"}},
    [DIGEST_CALLS] = {[QUANTITY_COUNT] = {"count", "calls"},
                      [QUANTITY_TOTAL] = {"total_ns", "total"},
                      [QUANTITY_SELF] = {"self_ns", "self"},
                      [QUANTITY_SUM] = {"sum", "sum"}},
    [DIGEST_HITS] = {[QUANTITY_COUNT] = {"count", "count"}, [QUANTITY_SUM] = {"sum", "sum"}},
    [DIGEST_SAMPLES] =
        {[QUANTITY_COUNT] = {"count", "samples"}, [QUANTITY_PERIOD] = {"period", "self"}},
    [DIGEST_WAITS] =
        {[QUANTITY_COUNT] = {"count", "waits"}, [QUANTITY_TOTAL] = {"total_ns", "off CPU"}},
    [DIGEST_HEAP] = {[QUANTITY_COUNT] = {"count", "allocations"},
                     [QUANTITY_BYTES] = {"bytes", "bytes"},
                     [QUANTITY_WASTED] = {"wasted_bytes", "wasted"},
                     [QUANTITY_LEAKED] = {"leaked_bytes", "leaked"},
                     [QUANTITY_PEAK] = {"peak_bytes", "peak"}},
    [DIGEST_DESCRIPTORS] = {[QUANTITY_COUNT] = {"count", "opened"},
                            [QUANTITY_LEAKED] = {"leaked_bytes", "leaked"},
                            [QUANTITY_PEAK] = {"peak_bytes", "peak"}},
    [DIGEST_MAPPINGS] = {[QUANTITY_COUNT] = {"count", "mappings"},
                         [QUANTITY_BYTES] = {"bytes", "bytes"},
                         [QUANTITY_LEAKED] = {"leaked_bytes", "leaked"},
                         [QUANTITY_PEAK] = {"peak_bytes", "peak"}},
    [DIGEST_LOCKS] = {[QUANTITY_COUNT] = {"count", "taken"},
                      [QUANTITY_CONTENDED] = {"contended", "waits"},
                      [QUANTITY_TOTAL] = {"wait_ns", "waited"},
                      [QUANTITY_SELF] = {"hold_ns", "held"}},
};

bool quantity_applies(enum digest_kind kind, enum quantity quantity,
                      const struct sonde_report_options *options)
{
    if (quantity == QUANTITY_WASTED && !(options->sort && strcmp(options->sort, "wasted") == 0))
        return false;
    return quantities[kind][quantity].key && (quantity != QUANTITY_SUM || options->sums);
}

const char *quantity_key(enum digest_kind kind, enum quantity quantity)
{
    return quantities[kind][quantity].key;
}

const char *quantity_title(enum digest_kind kind, enum quantity quantity)
{
    return quantities[kind][quantity].title;
}

void amount_as_text(struct buffer *out, const struct digest_entry *entry, enum quantity quantity,
                    __int128_t amount)
{
    uint64_t size = (uint64_t)MIN(amount < 0 ? -amount : amount, UINT64_MAX);
    bool has_unit = quantity == (entry->kind == DIGEST_COUNTER ? QUANTITY_COUNT : QUANTITY_PERIOD);
    buffer_text(out, amount < 0 ? "-" : "");
    buffer_text(out, entry->is_approximate ? "~" : "");
    if (quantity == QUANTITY_TOTAL || quantity == QUANTITY_SELF || (has_unit && entry->is_time))
        buffer_text(out, units_time(size).text);
    else if (quantity >= QUANTITY_BYTES && quantity <= QUANTITY_PEAK &&
             entry->kind != DIGEST_DESCRIPTORS)
        buffer_text(out, units_bytes(size).text);
    else
        buffer_text(out, units_count(size).text);
}

__int128_t amount_of(const struct amounts *amounts, size_t entry, enum quantity quantity)
{
    if (quantity == QUANTITY_SUM)
        return entry < amounts->sums.count ? amounts->sums.items[entry] : 0;
    return entry < amounts->columns[quantity].count ? amounts->columns[quantity].items[entry] : 0;
}

static void add_amount(struct amounts *amounts, size_t entry, enum quantity quantity,
                       __int128_t amount)
{
    if (amount && quantity == QUANTITY_SUM) {
        VECTOR_EXTEND(&amounts->sums, entry + 1);
        amounts->sums.items[entry] += amount;
    } else if (amount) {
        VECTOR_EXTEND(&amounts->columns[quantity], entry + 1);
        amounts->columns[quantity].items[entry] += (uint64_t)amount;
    }
}

void amounts_add(struct amounts *amounts, size_t entry, enum quantity quantity, __int128_t amount)
{
    add_amount(amounts, entry, quantity, amount);
}

void amounts_free(struct amounts *amounts)
{
    for (size_t i = 0; i < COUNT_OF(amounts->columns); i++)
        VECTOR_FREE(&amounts->columns[i]);
    VECTOR_FREE(&amounts->sums);
}

void digest_free(struct digest *digest)
{
    VECTOR_FREE(&digest->entries);
    VECTOR_FREE(&digest->origins);
    amounts_free(&digest->amounts);
    notes_free(&digest->notes);
    map_free(&digest->index);
    map_free(&digest->refusals);
    pool_free(&digest->pool);
}

static void stack_identity_as_json(struct buffer *out, enum digest_kind kind,
                                   const struct catalog *catalog, uint32_t stack)
{
    json_string(out, "event",
                kind == DIGEST_WAITS ? "off_cpu" : heap_event_name(catalog, kind - DIGEST_HEAP));
    if (kind == DIGEST_DESCRIPTORS)
        json_string(out, "unit", DESCRIPTORS_UNIT);
    stack_as_json(out, "stack", catalog, stack);
}

void digest_identity_as_json(struct buffer *out, const struct digest *digest, size_t entry)
{
    const struct digest_origin *origin = &digest->origins.items[entry];
    enum digest_kind kind = digest->entries.items[entry].kind;
    SCOPED_BUFFER scratch = {0};
    if (origin->json) {
        json_key(out, NULL);
        buffer_text(out, origin->json);
    } else if (digest_kind_is_by_stack(kind)) {
        stack_identity_as_json(out, kind, origin->catalog, origin->id);
    } else {
        json_string(out, "event", point_event_name(origin->catalog, origin->id, &scratch));
        point_as_json(out, origin->catalog, origin->id);
    }
    if (digest->entries.items[entry].is_approximate && !origin->is_approximate)
        json_bool(out, "approximate", true);
}

const char *digest_refusal(const struct digest *digest, size_t entry)
{
    return map_get_pointer(&digest->refusals, entry);
}

/* One stream on its way into a digest. */
struct reading {
    struct digest *digest;
    const struct sonde_report_options *options;
    struct catalog *catalog;
    struct aggregate *aggregate;
    struct profile *waits;
    struct heaps heaps;
    struct locks *locks;
    struct buffer name; /* of the entry that is to be found next */
};

static struct digest_origin origin_of_lock(struct reading *reading)
{
    SCOPED_BUFFER json = {0};
    json_string(&json, "event", LOCK_EVENT);
    json_string(&json, "lock", buffer_string(&reading->name));
    return (struct digest_origin){
        .json = pool_text(&reading->digest->pool, buffer_string(&json), json.size)};
}

static struct digest_origin origin_of(struct reading *reading, enum digest_kind kind, uint32_t id)
{
    if (kind == DIGEST_LOCKS)
        return origin_of_lock(reading);
    bool is_row = !digest_kind_is_by_stack(kind);
    bool is_approximate = is_row && aggregate_is_approximate(reading->aggregate, id);
    if (reading->digest->streams_stay_open && !(is_row && reading->aggregate->grouping.key_count))
        return (struct digest_origin){NULL, reading->catalog, id, is_approximate};
    SCOPED_BUFFER json = {0};
    if (is_row)
        row_identity_as_json(&json, reading->aggregate, id);
    else
        stack_identity_as_json(&json, kind, reading->catalog, id);
    return (struct digest_origin){
        .json = pool_text(&reading->digest->pool, buffer_string(&json), json.size),
        .is_approximate = is_approximate};
}

/* Makes the entry if it is new, and empties `name`. `id` is its stack, or else its row. */
static size_t find_entry(struct reading *reading, enum digest_kind kind, uint32_t id)
{
    struct digest *digest = reading->digest;
    struct buffer *name = &reading->name;
    uint64_t hash = hash_bytes(name->data, name->size) + kind;
    size_t found;
    while ((found = map_get(&digest->index, hash)) &&
           (digest->entries.items[found - 1].kind != kind ||
            strcmp(digest->entries.items[found - 1].name, buffer_string(name)) != 0))
        hash++;
    if (!found) {
        const char *copy = pool_text(&digest->pool, buffer_string(name), name->size);
        VECTOR_PUSH(&digest->entries, (struct digest_entry){.name = copy, .kind = kind});
        if (reading->options->json)
            VECTOR_PUSH(&digest->origins, origin_of(reading, kind, id));
        found = digest->entries.count;
        map_put(&digest->index, hash, found);
    }
    name->size = 0;
    return found - 1;
}

/* Without the object, whose name may well differ between two builds. */
static void name_row(struct buffer *name, struct aggregate *aggregate, uint32_t row)
{
    SCOPED_BUFFER scratch = {0};
    const char *event = row_event_name(aggregate, row, &scratch);
    buffer_text(name, aggregate->grouping.joins_points
                          ? event
                          : name_with_label(event, row_type(aggregate, row), &scratch));
    const char *symbol =
        point_symbol_name(aggregate->catalog, aggregate_key(aggregate, row).point, &scratch);
    /* The address at which a span begins in stripped code is another in each build. */
    if (row_type(aggregate, row)->span &&
        !catalog_point(aggregate->catalog, aggregate_key(aggregate, row).point)->symbol)
        symbol = NULL;
    if (symbol && row_type(aggregate, row)->naming != NAMING_BY_SYMBOL &&
        !aggregate->grouping.joins_points)
        buffer_format(name, " in %s", symbol);
    for (size_t field = 0; field < aggregate->grouping.key_count; field++) {
        buffer_format(name, " %s=", aggregate->grouping.names.items[field]);
        row_key_as_text(name, aggregate, row, field);
    }
}

static size_t add_row(struct reading *reading, uint32_t id)
{
    static const enum digest_kind kinds[] = {[ROW_HITS] = DIGEST_HITS,
                                             [ROW_CALLS] = DIGEST_CALLS,
                                             [ROW_SAMPLES] = DIGEST_SAMPLES,
                                             [ROW_COUNTER] = DIGEST_COUNTER};
    struct aggregate *aggregate = reading->aggregate;
    name_row(&reading->name, aggregate, id);
    size_t entry = find_entry(reading, kinds[row_kind(aggregate, id)], id);
    reading->digest->entries.items[entry].is_time = type_weighs_time(row_type(aggregate, id));
    reading->digest->entries.items[entry].is_approximate |= aggregate_is_approximate(aggregate, id);

    struct amounts *amounts = &reading->digest->amounts;
    const struct row *row = &aggregate->rows.items[id];
    const struct measures *measures = row_measures(row);
    add_amount(amounts, entry, QUANTITY_COUNT, row_scaled_count(row));
    add_amount(amounts, entry, QUANTITY_TOTAL, measures->total_ns);
    add_amount(amounts, entry, QUANTITY_SELF, measures->self_ns);
    add_amount(amounts, entry, QUANTITY_PERIOD, measures->period);
    if (row->measures && aggregate->grouping.sum_count) {
        const struct sum *sum = &measures->sums[0];
        bool fits = sum->real > -0x1p100 && sum->real < 0x1p100;
        add_amount(amounts, entry, QUANTITY_SUM, sum->whole + (fits ? (__int128_t)sum->real : 0));
    }
    return entry;
}

/* Every counter that was asked for has an entry, in that order, even if it counted nothing. */
static void add_counters(struct reading *reading)
{
    struct digest *digest = reading->digest;
    struct catalog *catalog = reading->catalog;
    for (uint32_t id = 1; id < catalog_point_end(catalog); id++) {
        const struct point *point = catalog_point(catalog, id);
        if (point->implicit || catalog_type(catalog, point->type)->role != ROLE_COUNTER)
            continue;
        uint32_t row = aggregate_row_without_key(reading->aggregate, id);
        const struct measures *measures = row_measures(&reading->aggregate->rows.items[row]);
        const char *refusal = measures->enabled_ns && !measures->running_ns
                                  ? REASON_NEVER_RAN
                                  : catalog_skip_reason(catalog, id);
        size_t entry = add_row(reading, row);
        if (refusal)
            map_put_pointer(&digest->refusals, entry,
                            pool_text(&digest->pool, refusal, strlen(refusal)));
    }
}

static size_t entry_of_stack(struct reading *reading, enum digest_kind kind, uint32_t stack)
{
    stack_as_line(&reading->name, reading->catalog,
                  kind == DIGEST_WAITS ? stack_without_scheduler(reading->catalog, stack) : stack);
    buffer_text(&reading->name, stack ? "" : "[no stack]");
    return find_entry(reading, kind, stack);
}

static void add_waits(struct reading *reading)
{
    VECTOR_EACH (wait, &reading->waits->stacks) {
        size_t entry = entry_of_stack(reading, DIGEST_WAITS, wait->stack);
        add_amount(&reading->digest->amounts, entry, QUANTITY_COUNT, wait->count);
        add_amount(&reading->digest->amounts, entry, QUANTITY_TOTAL, wait->weight);
    }
}

static void add_heap(struct reading *reading, const struct heap *heap)
{
    struct wrappers wrappers = {.catalog = reading->catalog,
                                .globs = reading->options->wrappers,
                                .keep = reading->options->no_fold};
    struct heap_rows rows = heap_folded_rows(heap, &wrappers);
    struct amounts *amounts = &reading->digest->amounts;
    VECTOR_EACH (row, &rows.all) {
        size_t entry = entry_of_stack(reading, DIGEST_HEAP + heap_resource(heap), row->stack);
        add_amount(amounts, entry, QUANTITY_COUNT, row->count);
        add_amount(amounts, entry, QUANTITY_BYTES, row->bytes);
        add_amount(amounts, entry, QUANTITY_WASTED, row->wasted_bytes);
        add_amount(amounts, entry, QUANTITY_LEAKED, row->leaked_bytes);
        add_amount(amounts, entry, QUANTITY_PEAK, row->peak_bytes);
    }
    VECTOR_FREE(&rows.all);
    wrappers_free(&wrappers);
}

/* An address is another in each run, so the locks of one kind that have no name are one entry. */
static void name_lock(struct reading *reading, const struct lock_row *row)
{
    if (lock_variable_length(row))
        buffer_append(&reading->name, row->name, lock_variable_length(row));
    else
        buffer_format(&reading->name, "[unnamed %s]", row->kind);
}

static void add_locks(struct reading *reading)
{
    struct amounts *amounts = &reading->digest->amounts;
    VECTOR_EACH (row, &reading->locks->rows) {
        name_lock(reading, row);
        size_t entry = find_entry(reading, DIGEST_LOCKS, 0);
        add_amount(amounts, entry, QUANTITY_COUNT, row->count);
        add_amount(amounts, entry, QUANTITY_CONTENDED, row->contended);
        add_amount(amounts, entry, QUANTITY_TOTAL, row->wait_ns);
        add_amount(amounts, entry, QUANTITY_SELF, row->hold_ns);
    }
}

static bool has_own_accounting(const struct event_type *type)
{
    return type->role == ROLE_ALLOCATION || lock_type_of(type);
}

static struct sonde_error *read_stream(struct reading *reading, struct window *window)
{
    struct sonde_stream *stream = &window->stream;
    struct aggregate *aggregate = reading->aggregate;
    bool is_grouped = aggregate->grouping.names.count > 0, has_counter_totals = false;
    for (struct batch batch = {0}; !batch.last;) {
        TRY(stream_read(stream, &batch));
        aggregate_add_events(aggregate, batch.events, batch.event_count);
        aggregate_add_totals(aggregate, batch.totals, batch.total_count);
        has_counter_totals |= batch_has_counter_totals(&batch, stream->catalog);
        if (!is_grouped)
            heaps_add_batch(&reading->heaps, stream->catalog, &batch);
        if (!is_grouped)
            locks_add_batch(reading->locks, &batch);
        if (!is_grouped)
            profile_add_waits(reading->waits, batch.waits, batch.wait_count);
    }
    aggregate_join_names(aggregate);
    reading->digest->notes = notes_of(window, &reading->heaps);
    locks_add_notes(reading->locks, window, &reading->digest->notes);
    notes_add_least_duration(&reading->digest->notes, reading->options->min_duration_ns);
    TRY(grouping_check(&aggregate->grouping));

    if (has_counter_totals)
        add_counters(reading);
    struct row_order order = rows_gather(aggregate, EMPTY_NONE);
    VECTOR_EACH (entry, &order.rows)
        if (entry->kind != ROW_COUNTER &&
            (is_grouped || !has_own_accounting(row_type(aggregate, entry->row))))
            add_row(reading, entry->row);
    VECTOR_FREE(&order.rows);
    add_waits(reading);
    HEAPS_EACH (heap, &reading->heaps)
        add_heap(reading, heap);
    add_locks(reading);
    return NULL;
}

struct sonde_error *digest_read(struct digest *digest, struct sonde_stream *stream,
                                const struct sonde_report_options *options)
{
    amounts_free(&digest->amounts);
    notes_free(&digest->notes);
    struct reading reading = {
        .digest = digest,
        .options = options,
        .catalog = stream->catalog,
        .aggregate = aggregate_for_report(stream->catalog, options),
        .waits = profile_new(stream->catalog),
    };
    reading.waits->least_ns = options->min_duration_ns;
    stream_confirm_tallies(stream, options, false);
    SCOPED_WINDOW *window = window_open(stream, NULL);
    reading.locks = locks_new(stream->catalog, window->stream.from_ns);
    reading.locks->least_ns = options->min_duration_ns;
    struct sonde_error *error = read_stream(&reading, window);
    aggregate_free(reading.aggregate);
    profile_free(reading.waits);
    heaps_free(&reading.heaps);
    locks_free(reading.locks);
    buffer_free(&reading.name);
    return error;
}
