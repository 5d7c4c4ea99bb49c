/* The tables of calls, of hits and of grouped samples. */
#include "base/units.h"
#include "output/report/bars.h"
#include "output/report/report.h"
#include "stream/names.h"

enum {
    TERMINAL_ROWS = 40,
    /* Where each row has a stack or a histogram under it. */
    TERMINAL_TALL_ROWS = 10,
    /* Narrower than this, names need the room more than the least and the mean do. */
    ROOMY_COLUMNS = 110,
    /* Values of --by that are wider than this, such as queries, take their part of that room. */
    USUAL_KEY_COLUMNS = 20,
};

struct rows_table {
    struct report *report;
    struct aggregate *aggregate;
    struct table table;
    enum row_kind kind;
    bool roomy;
    bool is_narrow, has_stars; /* a star then stands for the mark of calls that were cut */
    bool shows_objects;
    bool shows_span_starts; /* some span begins in several places */
    struct map periods;     /* by type */
    struct buffer scratch;
};

static bool is_stack_field(const struct grouping *grouping, size_t field)
{
    return field_built_in(grouping->names.items[field]) == FIELD_STACK;
}

static bool is_time_field(struct rows_table *rows, uint32_t row, size_t field)
{
    const struct point *point =
        catalog_point(rows->report->catalog, aggregate_key(rows->aggregate, row).point);
    return grouping_uses(&rows->aggregate->grouping, point->type)[field].source == FIELD_DURATION;
}

static void add_columns(struct rows_table *rows, struct pool *titles)
{
    static const char *const count_titles[] = {
        [ROW_HITS] = "Count", [ROW_CALLS] = "Calls", [ROW_SAMPLES] = "Samples"};
    static const char *const time_titles[] = {"Total", "Self", "Min", "Mean", "p50", "p99", "Max"};
    struct table *table = &rows->table;
    const struct grouping *grouping = &rows->aggregate->grouping;
    if (rows->kind == ROW_SAMPLES)
        table_column(table, "Share", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(table, count_titles[rows->kind], COLUMN_NUMBER, STYLE_PLAIN);
    table_column(table, "Errors", COLUMN_NUMBER, STYLE_PLAIN);
    for (size_t i = 0; i < COUNT_OF(time_titles) && rows->kind == ROW_CALLS; i++)
        table_column(table, time_titles[i], COLUMN_NUMBER, i < 2 ? STYLE_PLAIN : STYLE_FAINT);
    for (size_t i = 0; i < grouping->sum_count; i++) {
        SCOPED_FREE char *title =
            text_format("sum(%s)", grouping->names.items[grouping->key_count + i]);
        table_column(table, pool_text(titles, title, strlen(title)), COLUMN_NUMBER, STYLE_PLAIN);
    }
    for (size_t i = 0; i < grouping->key_count; i++)
        if (!is_stack_field(grouping, i))
            table_column(table, grouping->names.items[i], COLUMN_TEXT, STYLE_PLAIN);
    table_column(table, rows->kind == ROW_CALLS ? "Function" : "Event", COLUMN_NAME, STYLE_ACCENT);
    table_column(table, "In", COLUMN_NAME, STYLE_PLAIN);
    table_column(table, "Object", COLUMN_TEXT, STYLE_FAINT);
    table_column(table, "", COLUMN_TEXT, STYLE_FAINT);
}

static void add_time_cells(struct rows_table *rows, const struct measures *measures)
{
    const struct durations *durations = &measures->durations;
    const struct {
        uint64_t ns;
        bool shown;
    } cells[] = {
        {measures->total_ns, true},
        {measures->self_ns, true},
        {durations->min, rows->roomy || rows->report->sort == SORT_MIN},
        {durations_mean(durations), rows->roomy || rows->report->sort == SORT_MEAN},
        {durations_percentile(durations, 50), true},
        {durations_percentile(durations, 99), true},
        {durations->max, true},
    };
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        table_cell(&rows->table,
                   cells[i].shown && durations->count ? units_time(cells[i].ns).text : NULL);
}

static const char *sum_as_text(const struct sum *sum, bool is_time, struct buffer *scratch)
{
    scratch->size = 0;
    __uint128_t size = sum->whole < 0 ? -(__uint128_t)sum->whole : (__uint128_t)sum->whole;
    if (sum->has_real)
        text_append_real(scratch, sum_as_real(sum), false);
    else if (size > UINT64_MAX)
        text_append_wide(scratch, sum->whole);
    else if (sum->count)
        buffer_format(scratch, "%s%s", sum->whole < 0 ? "-" : "",
                      (is_time ? units_time : units_count)((uint64_t)size).text);
    return buffer_string(scratch);
}

static void add_field_cells(struct rows_table *rows, uint32_t row)
{
    const struct grouping *grouping = &rows->aggregate->grouping;
    const struct measures *measures = rows->aggregate->rows.items[row].measures;
    for (size_t i = 0; i < grouping->sum_count; i++) {
        bool is_time = is_time_field(rows, row, grouping->key_count + i);
        table_cell(&rows->table,
                   measures ? sum_as_text(&measures->sums[i], is_time, &rows->scratch) : NULL);
    }
    for (size_t i = 0; i < grouping->key_count; i++) {
        if (is_stack_field(grouping, i))
            continue;
        rows->scratch.size = 0;
        row_key_as_text(&rows->scratch, rows->aggregate, row, i);
        table_cell(&rows->table, buffer_string(&rows->scratch));
    }
}

static bool starts_with_name(const char *event, const char *symbol)
{
    size_t length = strlen(symbol);
    return strncmp(event, symbol, length) == 0 && strchr(":+%@;", event[length]);
}

static void add_name_cells(struct rows_table *rows, uint32_t row)
{
    const struct catalog *catalog = rows->report->catalog;
    uint32_t id = aggregate_key(rows->aggregate, row).point;
    const struct point *point = catalog_point(catalog, id);
    bool has_place = point->object && !rows->aggregate->grouping.joins_points;
    const struct event_type *type = catalog_type(catalog, point->type);
    bool shows_symbol =
        type->naming != NAMING_BY_SYMBOL && (!type->span || rows->shows_span_starts);

    const char *name = row_shown_name(rows->aggregate, row, &rows->scratch);
    struct cut_counts cut = row_measures(&rows->aggregate->rows.items[row])->cut;
    bool has_star = rows->is_narrow && (cut.began_earlier || cut.unfinished);
    SCOPED_FREE char *starred = has_star ? text_format("%s *", name) : NULL;
    rows->has_stars |= has_star;
    table_cell(&rows->table, has_star ? starred : name);
    SCOPED_BUFFER demangled = {0};
    /* The points of descriptors and mappings are system calls, which lie in no object. */
    bool is_of_call = type->role == ROLE_ALLOCATION &&
                      resource_of_event(type->name) != RESOURCE_HEAP &&
                      !rows->aggregate->grouping.joins_points;
    const char *symbol = (has_place && shows_symbol) || is_of_call
                             ? point_symbol_name(catalog, id, &demangled)
                             : NULL;
    table_cell(&rows->table, symbol && !starts_with_name(name, symbol) ? symbol : NULL);
    table_cell(&rows->table, has_place && rows->shows_objects
                                 ? path_file_name(catalog_object(catalog, point->object)->path)
                                 : NULL);
}

static void add_notes(struct rows_table *rows, uint32_t row)
{
    const struct measures *measures = row_measures(&rows->aggregate->rows.items[row]);
    if (!rows->aggregate->grouping.names.count)
        return;
    struct buffer *lines = &rows->scratch;
    lines->size = 0;
    report_append_stack(rows->report, lines, row_key_stack(rows->aggregate, row));
    if (measures->histogram.bars.count) {
        size_t field = rows->aggregate->grouping.names.count - 1;
        buffer_format(lines, "    %s\n", rows->aggregate->grouping.names.items[field]);
        histogram_as_text(lines, &measures->histogram, is_time_field(rows, row, field),
                          rows->report->printer.columns);
    }
    if (measures->unmeasured)
        buffer_format(lines, "    %s value%s left out: unavailable, or not a number\n",
                      units_count(measures->unmeasured).text, plural(measures->unmeasured));
    if (lines->size)
        table_notes(&rows->table, buffer_string(lines), STYLE_PLAIN);
}

static void add_row(struct rows_table *rows, uint32_t id)
{
    const struct row *row = &rows->aggregate->rows.items[id];
    if (rows->kind == ROW_SAMPLES) {
        uint64_t whole = map_get(&rows->periods, (uintptr_t)row_type(rows->aggregate, id));
        table_cell(&rows->table, units_share(row_measures(row)->period, whole).text);
    }
    bool approximate = aggregate_is_approximate(rows->aggregate, id);
    table_cell(&rows->table, units_mark(units_count(row->count), approximate).text);
    uint64_t errors = row_measures(row)->errors;
    table_cell(&rows->table, errors ? units_count(errors).text : NULL);
    if (rows->kind == ROW_CALLS)
        add_time_cells(rows, row_measures(row));
    add_field_cells(rows, id);
    add_name_cells(rows, id);
    table_cell(&rows->table,
               rows->is_narrow ? NULL : cuts_as_text(row_measures(row)->cut, &rows->scratch));
    add_notes(rows, id);
}

static void survey(struct rows_table *rows, const struct row_order *order, size_t shown)
{
    uint32_t first_object = 0;
    for (size_t i = 0; i < shown; i++) {
        uint32_t point = aggregate_key(rows->aggregate, order->rows.items[i].row).point;
        uint32_t object = catalog_point(rows->report->catalog, point)->object;
        first_object = first_object ? first_object : object;
        /* A 0 may come from a namesake of what was meant, in some library. */
        rows->shows_objects |=
            object && (object != first_object ||
                       !rows->aggregate->rows.items[order->rows.items[i].row].count);
    }
    for (uint32_t row = 0; row < rows->aggregate->rows.count && rows->kind == ROW_SAMPLES; row++) {
        uint64_t period = row_measures(&rows->aggregate->rows.items[row])->period;
        uintptr_t type = (uintptr_t)row_type(rows->aggregate, row);
        if (period)
            map_put(&rows->periods, type, map_get(&rows->periods, type) + period);
    }
}

static bool has_span_with_several_starts(struct aggregate *aggregate, const struct row_order *order)
{
    SCOPED(map_free) struct map starts = {0};
    VECTOR_EACH (entry, &order->rows) {
        uintptr_t span = (uintptr_t)row_type(aggregate, entry->row)->span;
        if (!span)
            continue;
        uint64_t known = map_get(&starts, span), point = aggregate_key(aggregate, entry->row).point;
        if (known && known != point)
            return true;
        map_put(&starts, span, point);
    }
    return false;
}

/* How wide the output must be for the least and the mean to be worth their columns. */
static size_t roomy_columns(struct report *report, const struct row_order *order, size_t shown)
{
    const struct grouping *grouping = &report->aggregate->grouping;
    SCOPED_BUFFER text = {0};
    size_t widest = USUAL_KEY_COLUMNS;
    for (size_t i = 0; i < shown && report->printer.is_terminal; i++) {
        text.size = 0;
        for (size_t field = 0; field < grouping->key_count; field++)
            if (!is_stack_field(grouping, field))
                row_key_as_text(&text, report->aggregate, order->rows.items[i].row, field);
        widest = MAX(widest, text_width(buffer_string(&text)));
    }
    return ROOMY_COLUMNS + widest - USUAL_KEY_COLUMNS;
}

static bool rows_are_tall(const struct grouping *grouping)
{
    for (size_t field = 0; field < grouping->key_count; field++)
        if (is_stack_field(grouping, field))
            return true;
    return grouping->has_histogram;
}

static void print_table(struct report *report, struct row_order *order, enum row_kind kind)
{
    struct aggregate *aggregate = report->aggregate;
    enum sort_key usual = kind == ROW_HITS ? SORT_COUNT : SORT_SELF;
    rows_sort(aggregate, order, report->sort ? report->sort : usual);
    size_t limit = report_limit(report, rows_are_tall(&aggregate->grouping) ? TERMINAL_TALL_ROWS
                                                                            : TERMINAL_ROWS);
    size_t shown = MIN(order->rows.count, limit);
    struct rows_table rows = {
        .report = report,
        .aggregate = aggregate,
        .table = {.printer = &report->printer},
        .kind = kind,
        .roomy = report->printer.columns >= roomy_columns(report, order, shown),
        .shows_span_starts = has_span_with_several_starts(aggregate, order),
    };
    rows.is_narrow = report->printer.is_terminal && !rows.roomy;
    struct pool titles = {0};
    survey(&rows, order, shown);
    report_begin_section(report);
    add_columns(&rows, &titles);
    for (size_t i = 0; i < shown; i++)
        add_row(&rows, order->rows.items[i].row);
    table_finish(&rows.table);
    report_note_more(report, order->rows.count - shown, "row");
    if (rows.has_stars)
        printer_line(&report->printer, STYLE_FAINT,
                     "* has calls that began earlier, or are unfinished");
    pool_free(&titles);
    map_free(&rows.periods);
    buffer_free(&rows.scratch);
}

/* Moves the rows of one kind to the front, and returns them. */
static struct row_order partition(struct row_order *order, enum row_kind kind)
{
    struct row_order part = {.rows = {.items = order->rows.items}};
    VECTOR_EACH (entry, &order->rows) {
        if (entry->kind != kind)
            continue;
        struct ordered_row wanted = *entry;
        *entry = part.rows.items[part.rows.count];
        part.rows.items[part.rows.count++] = wanted;
    }
    return part;
}

void print_row_tables(struct report *report, struct row_order *order)
{
    static const enum row_kind kinds[] = {ROW_CALLS, ROW_HITS, ROW_SAMPLES};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct row_order part = partition(order, kinds[i]);
        if (part.rows.count && (kinds[i] != ROW_SAMPLES || !report_shows_profiles(report)))
            print_table(report, &part, kinds[i]);
    }
}
