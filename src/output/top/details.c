/* What is said about one row of the live table: its name, its callers and its histogram. */
#include "base/demangle.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/units.h"
#include "output/places.h"
#include "output/report/bars.h"
#include "output/report/rows.h"
#include "output/top/sheets.h"
#include "stream/names.h"

#include <inttypes.h>

#define MOST_NEIGHBOURS 10

static uint32_t point_of(const struct sheets *sheets, const struct sheet_row *row)
{
    return aggregate_key(sheets->aggregate, row->id).point;
}

static void shorten_names(const struct sheets *sheets, struct buffer *text, size_t start)
{
    if (!sheets->stream->keeps_names_whole)
        shorten_templates(text, start);
}

static void append_symbol(struct sheets *sheets, uint32_t row, struct buffer *out)
{
    size_t start = out->size;
    struct aggregate *aggregate = sheets->aggregate;
    SCOPED_BUFFER scratch = {0};
    const char *symbol =
        point_symbol_name(aggregate->catalog, aggregate_key(aggregate, row).point, &scratch);
    /* A call that has no place in code, such as a program's, is already named by its symbol. */
    bool is_placeless_call =
        row_type(aggregate, row)->role == ROLE_CALL &&
        !catalog_point(aggregate->catalog, aggregate_key(aggregate, row).point)->object;
    if (!symbol || aggregate->grouping.joins_points || is_placeless_call ||
        row_type(aggregate, row)->naming == NAMING_BY_SYMBOL)
        return;
    buffer_text(out, " in ");
    text_append_safe(out, symbol);
    shorten_names(sheets, out, start);
}

static void append_key(struct aggregate *aggregate, uint32_t row, size_t field, struct buffer *out)
{
    text_append_safe(out, aggregate->grouping.names.items[field]);
    buffer_byte(out, '=');
    row_key_as_text(out, aggregate, row, field);
}

/* The line is cut at its end, and a span's values say more than the place where it begins. */
static void name_aggregate_row(struct sheets *sheets, uint32_t row, struct buffer *out)
{
    size_t start = out->size;
    struct aggregate *aggregate = sheets->aggregate;
    bool is_span = row_type(aggregate, row)->span != NULL;
    SCOPED_BUFFER scratch = {0};
    text_append_safe(out, row_shown_name(aggregate, row, &scratch));
    shorten_names(sheets, out, start);
    if (!is_span)
        append_symbol(sheets, row, out);
    for (size_t field = 0; field < aggregate->grouping.key_count; field++) {
        buffer_byte(out, ' ');
        append_key(aggregate, row, field, out);
    }
    if (is_span)
        append_symbol(sheets, row, out);
    if (map_get(&sheets->removed_points, aggregate_key(aggregate, row).point))
        buffer_text(out, "  (removed)");
}

static void name_function(struct sheets *sheets, const struct sheet_row *row, struct buffer *out)
{
    const struct catalog *catalog = sheets->stream->catalog;
    SCOPED_BUFFER scratch = {0};
    text_append_safe(out, function_name(&sheets->profile->functions, row->id, &scratch));
    const struct sheet *sheet = &sheets->all[SHEET_SAMPLES];
    bool several_types = false;
    for (size_t i = 1; i < sheet->rows.count && !several_types; i++)
        several_types = sheet->rows.items[i].type != sheet->rows.items[0].type;
    if (several_types) {
        buffer_text(out, "  ");
        text_append_safe(out, catalog_type(catalog, row->type)->name);
    }
}

void sheet_row_name(struct sheets *sheets, enum sheet_kind kind, const struct sheet_row *row,
                    struct buffer *out)
{
    size_t start = out->size;
    if (kind == SHEET_CALLS || kind == SHEET_HITS)
        return name_aggregate_row(sheets, row->id, out);
    if (kind == SHEET_SAMPLES)
        name_function(sheets, row, out);
    else if (kind == SHEET_LOCKS)
        text_append_safe(out, sheets->locks->rows.items[row->id].name);
    else if (row->id)
        stack_as_line(out, sheets->stream->catalog, row->id);
    else
        buffer_text(out, "[no stack]");
    shorten_names(sheets, out, start);
}

struct neighbour {
    uint64_t rank;
    const struct graph_node *pair;
};

/* `profile` names the labels; without it they are points. */
static void describe_neighbours(struct sheets *sheets, const struct call_graph *pairs,
                                const struct profile *profile, uint32_t label, bool callers,
                                struct buffer *out)
{
    SCOPED_VECTOR(struct neighbour) found = {0};
    uint64_t whole = 0;
    VECTOR_EACH (pair, &pairs->nodes) {
        if (!pair->above || (callers ? pair->label : pair->above) != label)
            continue;
        VECTOR_PUSH(&found, (struct neighbour){~pair->total, pair});
        whole += pair->total;
    }
    sort_by_key(found.items, found.count, sizeof *found.items);
    if (found.count)
        buffer_text(out, callers ? "\nCalled from\n" : "\nCalls\n");
    SCOPED_BUFFER scratch = {0};
    for (size_t i = 0; i < MIN(found.count, MOST_NEIGHBOURS); i++) {
        const struct graph_node *pair = found.items[i].pair;
        uint32_t other = callers ? pair->above : pair->label;
        buffer_format(out, "  %6s %13s  ", units_share(pair->total, whole).text,
                      units_count(pair->count).text);
        text_append_safe(out, profile ? function_name(&profile->functions, other, &scratch)
                                      : point_shown_name(sheets->stream->catalog, other, &scratch));
        buffer_byte(out, '\n');
    }
    if (found.count > MOST_NEIGHBOURS)
        buffer_format(out, "  " ELLIPSIS " and %zu more\n", found.count - MOST_NEIGHBOURS);
}

static void describe_from_stacks(struct sheets *sheets, uint32_t type, uint32_t function,
                                 struct buffer *out)
{
    struct call_graph *pairs = profile_graph(sheets->profile, type, GRAPH_PAIRS);
    describe_neighbours(sheets, pairs, sheets->profile, function, true, out);
    describe_neighbours(sheets, pairs, sheets->profile, function, false, out);
    call_graph_free(pairs);
}

static void describe_durations(const struct durations *durations, size_t columns,
                               struct buffer *out)
{
    struct histogram histogram = {0};
    for (uint32_t bucket = 0; bucket < DURATION_BUCKETS; bucket++) {
        uint64_t count = durations_in_bucket(durations, bucket);
        if (count)
            histogram_add_to_bucket(&histogram, histogram_bucket(duration_bucket_low(bucket)),
                                    count);
    }
    buffer_format(out, "\nDuration: least %s, mean %s, most %s\n", units_time(durations->min).text,
                  units_time(durations_mean(durations)).text, units_time(durations->max).text);
    histogram_as_text(out, &histogram, true, columns);
    VECTOR_FREE(&histogram.bars);
}

static void describe_place(const struct catalog *catalog, const struct point *point,
                           struct buffer *out)
{
    if (!point->object)
        return;
    text_append_safe(out, catalog_object(catalog, point->object)->path);
    buffer_format(out, " at 0x%" PRIx64, point->address.value);
    if (point->file) {
        buffer_text(out, ", ");
        text_append_safe(out, point->file);
        buffer_format(out, ":%" PRIu32, point->line);
    }
    buffer_byte(out, '\n');
}

static void describe_aggregate_row(struct sheets *sheets, const struct sheet_row *row,
                                   size_t columns, struct buffer *out)
{
    const struct catalog *catalog = sheets->stream->catalog;
    const struct grouping *grouping = &sheets->aggregate->grouping;
    const struct measures *measures = row_measures(&sheets->aggregate->rows.items[row->id]);
    const struct point *point = catalog_point(catalog, point_of(sheets, row));
    if (!grouping->joins_points)
        describe_place(catalog, point, out);
    for (size_t key = 0; key < grouping->key_count; key++) {
        if (field_built_in(grouping->names.items[key]) == FIELD_STACK)
            continue;
        append_key(sheets->aggregate, row->id, key, out);
        buffer_byte(out, '\n');
    }
    stack_as_text(out, catalog, row_key_stack(sheets->aggregate, row->id), "  ");
    if (measures->durations.count)
        describe_durations(&measures->durations, columns, out);
    const char *field = grouping->has_histogram ? *VECTOR_LAST(&grouping->names) : NULL;
    if (measures->histogram.bars.count && field_built_in(field) != FIELD_DURATION) {
        buffer_byte(out, '\n');
        text_append_safe(out, field);
        buffer_byte(out, '\n');
        histogram_as_text(out, &measures->histogram, false, columns);
    }
    if (grouping->joins_points)
        return;
    size_t size_without_callers = out->size;
    describe_neighbours(sheets, sheets->pairs, NULL, point_of(sheets, row), true, out);
    describe_neighbours(sheets, sheets->pairs, NULL, point_of(sheets, row), false, out);
    if (out->size == size_without_callers)
        describe_from_stacks(sheets, point->type,
                             function_of_point(&sheets->profile->functions, point_of(sheets, row)),
                             out);
    if (out->size == size_without_callers)
        buffer_text(out, "\nTo see callers, run with -g, or with %call on them too.\n");
}

static void describe_shares(const struct catalog *catalog, const lock_shares *unordered,
                            const char *what, struct buffer *out)
{
    enum {
        MOST_SHARES = 3
    };
    SCOPED_FREE lock_shares shares = lock_shares_in_order(unordered);
    for (size_t i = 0; i < MIN(shares.count, MOST_SHARES); i++) {
        const struct lock_share *share = &shares.items[i];
        buffer_format(out, "%s %s in %s wait%s\n", what, units_time(share->total_ns).text,
                      units_count(share->count).text, plural(share->count));
        stack_as_text(out, catalog, share->stack, "  ");
    }
}

static void describe_lock(const struct locks *locks, uint32_t id, struct buffer *out)
{
    const struct lock_row *row = &locks->rows.items[id];
    buffer_format(out, "A %s of process %d\n", row->kind, row->pid);
    describe_shares(locks->catalog, &row->holders, "Holder caused", out);
    VECTOR_EACH (wait, &locks->waits) {
        if (wait->row != id + 1)
            continue;
        buffer_format(out, "Thread %d is waiting\n",
                      catalog_context(locks->catalog, wait->context)->tid);
        stack_as_text(out, locks->catalog, wait->stack, "  ");
    }
    describe_shares(locks->catalog, &row->waiters, "Waiter waited", out);
}

static void describe_site(const struct catalog *catalog, enum resource resource,
                          const struct sheet_row *row, struct buffer *out)
{
    const struct resource_words *words = resource_words(resource);
    if (resource == RESOURCE_DESCRIPTORS)
        buffer_format(out, "%s open", units_count((uint64_t)row->numbers[0]).text);
    else
        buffer_format(out, "%s live in %s %ss", units_bytes((uint64_t)row->numbers[0]).text,
                      units_count((uint64_t)row->numbers[1]).text, words->block);
    if (row->example) {
        buffer_text(out, ", such as ");
        text_append_fitted(out, row->example, EXAMPLE_WIDTH);
    }
    buffer_format(out, ", %s at\n", words->allocated);
    stack_as_text(out, catalog, row->id, "  ");
}

void sheet_row_details(struct sheets *sheets, enum sheet_kind kind, const struct sheet_row *row,
                       size_t columns, struct buffer *out)
{
    const struct catalog *catalog = sheets->stream->catalog;
    if (sheet_is_of_heap(kind)) {
        describe_site(catalog, kind - SHEET_HEAP, row, out);
    } else if (kind == SHEET_LOCKS) {
        describe_lock(sheets->locks, row->id, out);
    } else if (kind == SHEET_WAITS) {
        buffer_text(out, "Threads left the CPU at\n");
        stack_as_text(out, catalog, row->id, "  ");
    } else if (kind == SHEET_SAMPLES) {
        uint32_t object = function_object(&sheets->profile->functions, row->id);
        text_append_safe(out, object ? catalog_object(catalog, object)->path : "[unknown]");
        buffer_byte(out, '\n');
        describe_from_stacks(sheets, row->type, row->id, out);
    } else {
        describe_aggregate_row(sheets, row, columns, out);
    }
}
