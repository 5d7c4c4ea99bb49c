/* Counters as a table, and any rows as the separated fields of `perf stat -x`. */
#include "base/clock.h"
#include "base/units.h"
#include "output/report/report.h"
#include "stream/names.h"

#include <inttypes.h>

struct counter {
    uint32_t point;
    const char *name;
    const char *unit;
    const char *refusal; /* why there is no count, or NULL */
    struct row row;
};

struct counters {
    VECTOR(struct counter) list;
};

static bool never_ran(const struct row *row)
{
    return row_measures(row)->enabled_ns && !row_measures(row)->running_ns;
}

static bool is_wall_clock(const struct counter *counter)
{
    return strncmp(counter->name, WALL_CLOCK_EVENT, strlen(WALL_CLOCK_EVENT)) == 0;
}

/* In the order in which they were asked for, and with those that counted nothing. */
static struct counters gather_counters(struct report *report)
{
    const struct catalog *catalog = report->catalog;
    struct counters counters = {0};
    if (!report->has_counter_totals)
        return counters;
    for (uint32_t id = 1, end = catalog_point_end(catalog); id < end; id++) {
        const struct point *point = catalog_point(catalog, id);
        const struct event_type *type = catalog_type(catalog, point->type);
        if (type->role != ROLE_COUNTER || point->implicit || !report_selects(report, type->name))
            continue;
        uint32_t row = aggregate_row_without_key(report->aggregate, id);
        if (row_kind(report->aggregate, row) == ROW_COUNTER)
            VECTOR_PUSH(&counters.list,
                        (struct counter){id, type->name, type->unit,
                                         catalog_skip_reason(report->stream->catalog, id),
                                         report->aggregate->rows.items[row]});
    }
    return counters;
}

/* The count of the counter named `name` with the same modifiers, or 0. */
static uint64_t count_of_sibling(const struct counters *counters, const struct counter *of,
                                 const char *name)
{
    SCOPED_FREE char *wanted = text_format("%s%s", name, strchrnul(of->name, ':'));
    VECTOR_EACH (counter, &counters->list)
        if (strcmp(counter->name, wanted) == 0)
            return row_scaled_count(&counter->row);
    return 0;
}

static void describe_count(struct buffer *out, const struct counters *counters,
                           const struct counter *counter, uint64_t elapsed_ns)
{
    static const struct {
        const char *name, *base, *wording;
        double factor;
    } ratios[] = {
        {"instructions", "cycles", " a cycle", 1},
        {"branch-misses", "branches", "% of branches", 100},
        {"cache-misses", "cache-references", "% of references", 100},
    };
    double count = (double)row_scaled_count(&counter->row);
    size_t length = strcspn(counter->name, ":");
    for (size_t i = 0; i < COUNT_OF(ratios); i++) {
        if (strlen(ratios[i].name) != length || strncmp(counter->name, ratios[i].name, length) != 0)
            continue;
        uint64_t base = count_of_sibling(counters, counter, ratios[i].base);
        if (base) {
            buffer_format(out, "%.2f%s", count * ratios[i].factor / (double)base,
                          ratios[i].wording);
            return;
        }
    }
    if (is_wall_clock(counter))
        return;
    if (elapsed_ns && unit_is_time(counter->unit))
        buffer_format(out, "%.2f CPUs", count / (double)elapsed_ns);
    else if (elapsed_ns && count > 0)
        buffer_format(out, "%s/s", units_rounded(count * NS_PER_SECOND / (double)elapsed_ns).text);
}

static void add_counter(struct report *report, struct table *table, const struct counters *counters,
                        const struct counter *counter)
{
    if (counter->refusal || never_ran(&counter->row)) {
        table_styled_cell(table, "not counted", STYLE_FAINT);
        table_cell(table, counter->name);
        table_cell(table, NULL);
        return;
    }
    uint64_t count = row_scaled_count(&counter->row);
    SCOPED_FREE char *value =
        unit_is_time(counter->unit)
            ? text_copy(units_time(count).text)
            : text_format("%s%s%s", units_count(count).text, counter->unit ? " " : "",
                          counter->unit ? counter->unit : "");
    table_cell(table, value);
    table_cell(table, counter->name);

    SCOPED_BUFFER note = {0};
    describe_count(&note, counters, counter, report->until_ns - report->from_ns);
    const struct measures *measures = row_measures(&counter->row);
    if (measures->running_ns < measures->enabled_ns)
        buffer_format(&note, "%sscaled from %s of the time", note.size ? ", " : "",
                      units_share(measures->running_ns, measures->enabled_ns).text);
    table_cell(table, buffer_string(&note));
}

void print_counters(struct report *report)
{
    struct counters counters = gather_counters(report);
    if (!counters.list.count)
        return;
    report_begin_section(report);
    struct table table = {.printer = &report->printer};
    table_column(&table, "Count", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Counter", COLUMN_TEXT, STYLE_ACCENT);
    table_column(&table, "", COLUMN_TEXT, STYLE_FAINT);
    VECTOR_EACH (counter, &counters.list)
        add_counter(report, &table, &counters, counter);
    table_finish(&table);
    VECTOR_FREE(&counters.list);
}

/* [time,] value, unit, event, time running, share of the time running, and two for a metric. */
static void append_separated(struct report *report, const struct counter *counter)
{
    struct buffer *out = &report->printer.text;
    const char *separator = report->options.separator;
    const struct measures *measures = row_measures(&counter->row);
    uint64_t count = row_scaled_count(&counter->row);
    bool in_ms = unit_is_time(counter->unit) && !is_wall_clock(counter);
    if (report->options.interval_ns)
        buffer_format(out, "%.9f%s",
                      (double)(report->until_ns - report->stream->start_ns) / NS_PER_SECOND,
                      separator);
    if (never_ran(&counter->row))
        buffer_text(out, "<not counted>");
    else if (counter->refusal)
        buffer_text(out, "<not supported>");
    else if (in_ms)
        buffer_format(out, "%.2f", (double)count / NS_PER_MS);
    else
        text_append_unsigned(out, count);
    buffer_text(out, separator);
    text_append_safe(out, in_ms ? "msec" : counter->unit ? counter->unit : "");
    buffer_text(out, separator);
    text_append_field(out, counter->name, separator);
    uint64_t running_ns = measures->enabled_ns || counter->refusal
                              ? measures->running_ns
                              : report->until_ns - report->from_ns;
    double share =
        measures->enabled_ns ? (double)measures->running_ns / (double)measures->enabled_ns : 1;
    buffer_format(out, "%s%" PRIu64 "%s%.2f%s%s", separator, running_ns, separator, 100 * share,
                  separator, separator);
}

void print_rows_separated(struct report *report, const struct row_order *order)
{
    struct counters counters = gather_counters(report);
    VECTOR_EACH (counter, &counters.list) {
        append_separated(report, counter);
        printer_end_line(&report->printer);
    }
    VECTOR_FREE(&counters.list);

    SCOPED_BUFFER scratch = {0};
    VECTOR_EACH (entry, &order->rows) {
        if (entry->kind == ROW_COUNTER)
            continue;
        append_separated(report,
                         &(struct counter){
                             .name = row_event_name(report->aggregate, entry->row, &scratch),
                             .row = report->aggregate->rows.items[entry->row],
                         });
        if (aggregate_is_approximate(report->aggregate, entry->row))
            buffer_text(&report->printer.text, "approximate");
        for (size_t field = 0; field < report->aggregate->grouping.key_count; field++) {
            scratch.size = 0;
            row_key_as_text(&scratch, report->aggregate, entry->row, field);
            buffer_text(&report->printer.text, report->options.separator);
            text_append_field(&report->printer.text, buffer_string(&scratch),
                              report->options.separator);
        }
        printer_end_line(&report->printer);
    }
}
