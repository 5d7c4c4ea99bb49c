#include "output/compare/digest.h"

#include "analysis/heap/sites.h"
#include "analysis/profile.h"
#include "base/json.h"
#include "base/units.h"
#include "output/places.h"
#include "output/report/rows.h"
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
    [DIGEST_HEAP] = {[QUANTITY_COUNT] = {"count", "allocations"},
                     [QUANTITY_BYTES] = {"bytes", "bytes"},
                     [QUANTITY_LEAKED] = {"leaked_bytes", "leaked"},
                     [QUANTITY_PEAK] = {"peak_bytes", "peak"}},
};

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
    if (quantity == QUANTITY_TOTAL || quantity == QUANTITY_SELF || (has_unit && entry->is_time))
        buffer_text(out, units_time(size).text);
    else if (quantity >= QUANTITY_BYTES && quantity <= QUANTITY_PEAK)
        buffer_text(out, units_bytes(size).text);
    else
        buffer_text(out, units_count(size).text);
}

void digest_free(struct digest *digest)
{
    VECTOR_FREE(&digest->entries);
    map_free(&digest->index);
    pool_free(&digest->pool);
}

static const char *keep(struct digest *digest, struct buffer *text)
{
    return pool_text(&digest->pool, buffer_string(text), text->size);
}

static struct digest_entry *entry_named(struct digest *digest, enum digest_kind kind,
                                        struct buffer *name, struct buffer *identity)
{
    for (uint64_t hash = hash_bytes(name->data, name->size) + kind;; hash++) {
        if (!map_get(&digest->index, hash)) {
            VECTOR_PUSH(&digest->entries, (struct digest_entry){.name = keep(digest, name),
                                                                .identity = keep(digest, identity),
                                                                .kind = kind});
            map_put(&digest->index, hash, digest->entries.count);
        }
        struct digest_entry *entry = &digest->entries.items[map_get(&digest->index, hash) - 1];
        if (entry->kind == kind && strcmp(entry->name, buffer_string(name)) == 0)
            return entry;
    }
}

/* Without the object, whose name may well differ between two builds. */
static void name_row(struct buffer *name, struct aggregate *aggregate, uint32_t row)
{
    SCOPED_BUFFER scratch = {0};
    buffer_text(name, row_event_name(aggregate, row, &scratch));
    const char *symbol =
        point_symbol_name(aggregate->catalog, aggregate_key(aggregate, row).point, &scratch);
    if (symbol && row_type(aggregate, row)->naming != NAMING_BY_SYMBOL &&
        !aggregate->grouping.joins_points)
        buffer_format(name, " in %s", symbol);
    for (size_t field = 0; field < aggregate->grouping.key_count; field++) {
        buffer_format(name, " %s=", aggregate->grouping.names.items[field]);
        row_key_as_text(name, aggregate, row, field);
    }
}

static struct digest_entry *add_row(struct digest *digest, struct aggregate *aggregate, uint32_t id)
{
    static const enum digest_kind kinds[] = {[ROW_HITS] = DIGEST_HITS,
                                             [ROW_CALLS] = DIGEST_CALLS,
                                             [ROW_SAMPLES] = DIGEST_SAMPLES,
                                             [ROW_COUNTER] = DIGEST_COUNTER};
    SCOPED_BUFFER name = {0};
    SCOPED_BUFFER identity = {0};
    name_row(&name, aggregate, id);
    row_identity_as_json(&identity, aggregate, id);
    struct digest_entry *entry =
        entry_named(digest, kinds[row_kind(aggregate, id)], &name, &identity);
    entry->is_time = type_weighs_time(row_type(aggregate, id));

    const struct row *row = &aggregate->rows.items[id];
    const struct measures *measures = row_measures(row);
    entry->amounts.of[QUANTITY_COUNT] += row_scaled_count(row);
    entry->amounts.of[QUANTITY_TOTAL] += measures->total_ns;
    entry->amounts.of[QUANTITY_SELF] += measures->self_ns;
    entry->amounts.of[QUANTITY_PERIOD] += measures->period;
    if (row->measures && aggregate->grouping.sum_count) {
        const struct sum *sum = &measures->sums[0];
        bool fits = sum->real > -0x1p100 && sum->real < 0x1p100;
        entry->amounts.of[QUANTITY_SUM] += sum->whole + (fits ? (__int128_t)sum->real : 0);
    }
    return entry;
}

/* Every counter that was asked for has an entry, in that order, even if it counted nothing. */
static void add_counters(struct digest *digest, struct aggregate *aggregate,
                         struct catalog *catalog)
{
    for (uint32_t id = 1; id < catalog_point_end(catalog); id++) {
        const struct point *point = catalog_point(catalog, id);
        if (point->implicit || catalog_type(catalog, point->type)->role != ROLE_COUNTER)
            continue;
        uint32_t row = aggregate_row_without_key(aggregate, id);
        const struct measures *measures = row_measures(&aggregate->rows.items[row]);
        const char *refusal = measures->enabled_ns && !measures->running_ns
                                  ? REASON_NEVER_RAN
                                  : catalog_skip_reason(catalog, id);
        struct digest_entry *entry = add_row(digest, aggregate, row);
        if (refusal)
            entry->refusal = pool_text(&digest->pool, refusal, strlen(refusal));
    }
}

static void add_heap(struct digest *digest, const struct heap *heap, const struct catalog *catalog,
                     const struct sonde_report_options *options)
{
    struct wrappers wrappers = {
        .catalog = catalog, .globs = options->wrappers, .keep = options->no_fold};
    struct heap_rows rows = heap_folded_rows(heap, &wrappers);
    VECTOR_EACH (row, &rows.all) {
        SCOPED_BUFFER name = {0};
        SCOPED_BUFFER identity = {0};
        stack_as_line(&name, catalog, row->stack);
        buffer_text(&name, row->stack ? "" : "[no stack]");
        json_string(&identity, "event", "heap");
        stack_as_json(&identity, "stack", catalog, row->stack);
        struct amounts *amounts = &entry_named(digest, DIGEST_HEAP, &name, &identity)->amounts;
        amounts->of[QUANTITY_COUNT] += row->count;
        amounts->of[QUANTITY_BYTES] += row->bytes;
        amounts->of[QUANTITY_LEAKED] += row->leaked_bytes;
        amounts->of[QUANTITY_PEAK] += row->peak_bytes;
    }
    VECTOR_FREE(&rows.all);
    wrappers_free(&wrappers);
}

static struct sonde_error *read_into(struct digest *digest, struct sonde_stream *stream,
                                     struct aggregate *aggregate, struct heap *heap)
{
    bool is_grouped = aggregate->grouping.names.count > 0, has_counter_totals = false;
    for (struct batch batch = {0}; !batch.last;) {
        TRY(stream_read(stream, &batch));
        aggregate_add_events(aggregate, batch.events, batch.event_count);
        aggregate_add_totals(aggregate, batch.totals, batch.total_count);
        has_counter_totals |= batch_has_counter_totals(&batch, stream->catalog);
        if (!is_grouped && catalog_has_heap(stream->catalog))
            heap_add_batch(heap, &batch);
    }
    aggregate_finish(aggregate);
    TRY(grouping_check(&aggregate->grouping));

    if (has_counter_totals)
        add_counters(digest, aggregate, stream->catalog);
    struct row_order order = rows_gather(aggregate, false);
    VECTOR_EACH (entry, &order.rows)
        if (entry->kind != ROW_COUNTER &&
            (is_grouped || row_type(aggregate, entry->row)->role != ROLE_ALLOCATION))
            add_row(digest, aggregate, entry->row);
    VECTOR_FREE(&order.rows);
    return NULL;
}

struct sonde_error *digest_read(struct digest *digest, struct sonde_stream *stream,
                                const struct sonde_report_options *options)
{
    VECTOR_EACH (entry, &digest->entries)
        entry->amounts = (struct amounts){0};
    struct aggregate *aggregate = aggregate_for_report(stream->catalog, options);
    struct heap *heap = heap_new(stream->catalog);
    struct sonde_error *error = read_into(digest, stream, aggregate, heap);
    if (!error)
        add_heap(digest, heap, stream->catalog, options);
    heap_free(heap);
    aggregate_free(aggregate);
    return error;
}
