/* The end of a report as text: how much it rests on, and what it lacks. */
#include "base/units.h"
#include "output/notes.h"
#include "output/places.h"
#include "output/report/report.h"
#include "stream/names.h"

#define NAMES_FOR_A_REASON 4
#define LONGEST_COMMAND 200

static void print_every_skip(struct report *report)
{
    const struct catalog *catalog = report->catalog;
    struct table table = {.printer = &report->printer};
    table_column(&table, "Skipped", COLUMN_NAME, STYLE_ACCENT);
    table_column(&table, "Object", COLUMN_TEXT, STYLE_FAINT);
    table_column(&table, "Reason", COLUMN_TEXT, STYLE_PLAIN);
    SCOPED_BUFFER scratch = {0};
    for (uint32_t id = 1; id < catalog_skipped_end(catalog); id++) {
        const struct skip *skip = catalog_skipped(catalog, id);
        const char *path =
            catalog_object(catalog, catalog_point(catalog, skip->point)->object)->path;
        table_cell(&table, skip_name(catalog, id, &scratch));
        table_cell(&table, path ? path_file_name(path) : NULL);
        table_cell(&table, skip->reason);
    }
    report_begin_section(report);
    table_finish(&table);
}

struct reason {
    const char *text;
    uint64_t count;
    struct buffer names;
};

static void print_reason(struct printer *printer, struct reason *reason)
{
    if (reason->count > NAMES_FOR_A_REASON)
        buffer_format(&reason->names, " and %s more (see --all)",
                      units_count(reason->count - NAMES_FOR_A_REASON).text);
    SCOPED_FREE char *line =
        text_format("Skipped %s: %s", buffer_string(&reason->names), reason->text);
    if (text_width(line) <= printer->columns) {
        printer_line(printer, STYLE_PLAIN, "%s", line);
        return;
    }
    SCOPED_FREE char *names = text_format("Skipped %s:", buffer_string(&reason->names));
    text_append_fitted(&printer->text, names, printer->columns);
    printer_end_line(printer);
    printer_line(printer, STYLE_PLAIN, "  %s", reason->text);
}

static void print_skips_by_reason(struct report *report)
{
    const struct catalog *catalog = report->catalog;
    SCOPED_VECTOR(struct reason) reasons = {0};
    struct map index = {0};
    SCOPED_BUFFER scratch = {0};
    for (uint32_t id = 1; id < catalog_skipped_end(catalog); id++) {
        const struct skip *skip = catalog_skipped(catalog, id);
        if (!map_get(&index, (uintptr_t)skip->reason)) {
            VECTOR_PUSH(&reasons, (struct reason){.text = skip->reason});
            map_put(&index, (uintptr_t)skip->reason, reasons.count);
        }
        struct reason *reason = &reasons.items[map_get(&index, (uintptr_t)skip->reason) - 1];
        if (reason->count++ >= NAMES_FOR_A_REASON)
            continue;
        buffer_text(&reason->names, reason->names.size ? ", " : "");
        buffer_text(&reason->names, skip_name(catalog, id, &scratch));
        printer_shorten_names(&report->printer, &reason->names, 0);
    }
    VECTOR_EACH (reason, &reasons) {
        print_reason(&report->printer, reason);
        buffer_free(&reason->names);
    }
    map_free(&index);
}

static void print_probe_cost(struct report *report)
{
    const char *cost = catalog_find_property(report->catalog, PROPERTY_CALL_COST);
    bool has_calls =
        report->aggregate->open.stacks.count || (report->graph && report->graph->nodes.count > 1);
    if (cost && has_calls)
        printer_line(&report->printer, STYLE_FAINT,
                     "Times include the probes' own cost, measured at %.1f ns a call.",
                     (double)strtoull(cost, NULL, 10) / 1000);
    uint64_t waited = catalog_number_property(report->catalog, PROPERTY_WAITED);
    if (waited && has_calls && !report->locks) /* which has a note of its own on this */
        printer_line(&report->printer, STYLE_FAINT,
                     "Threads waited %s in all for sonde, in whichever calls were open.",
                     units_time(waited).text);
}

static void print_command(struct report *report)
{
    const char *command = catalog_find_property(report->catalog, PROPERTY_COMMAND);
    if (!command || report->stream->live)
        return;
    SCOPED_FREE char *line = text_format("Recorded from: %s", command);
    printer_style(&report->printer, STYLE_FAINT);
    text_append_clipped(&report->printer.text, line, MIN(report->printer.columns, LONGEST_COMMAND));
    printer_style(&report->printer, STYLE_PLAIN);
    printer_end_line(&report->printer);
}

void print_footer(struct report *report)
{
    struct sonde_summary summary = {.size = sizeof summary};
    sonde_stream_summary(report->stream, &summary);
    if (report->options.all && summary.skipped)
        print_every_skip(report);
    report_begin_section(report);

    struct short_text elapsed = units_time(summary.end_ns - MIN(summary.start_ns, summary.end_ns));
    SCOPED_BUFFER points = {0};
    if (summary.skipped)
        buffer_format(&points, "%s of ", units_count(summary.armed).text);
    buffer_format(&points, "%s point%s armed", units_count(summary.points).text,
                  plural(summary.points));
    if (report->has_counter_totals && !summary.events)
        printer_line(&report->printer, STYLE_PLAIN, "%s elapsed", elapsed.text);
    else if (summary.events && !summary.points)
        printer_line(&report->printer, STYLE_PLAIN, "%s event%s in %s",
                     units_count(summary.events).text, plural(summary.events), elapsed.text);
    else
        printer_line(&report->printer, STYLE_PLAIN, "%s event%s in %s; %s",
                     units_count(summary.events).text, plural(summary.events), elapsed.text,
                     buffer_string(&points));
    print_command(report);
    print_probe_cost(report);
    if (!report->options.all)
        print_skips_by_reason(report);
    VECTOR_EACH (note, &report->notes.all)
        if (!note->is_of_heap || !report_has_heap_part(report))
            print_note(&report->printer, note);
    suggest_shapes(report);
}
