/* What the parts of a report have in common on the page. */
#include "output/report/report.h"

#include "base/json.h"
#include "base/units.h"
#include "output/places.h"

#define TERMINAL_FRAMES 16

void report_begin_section(struct report *report)
{
    if (report->under_heading) {
        report->under_heading = false;
        return;
    }
    /* The first blank line sets a live report apart from what the program printed. */
    if (report->sections_printed++ || (report->stream->live && report->printer.is_terminal))
        printer_blank_line(&report->printer);
}

size_t report_limit(const struct report *report, size_t on_terminal)
{
    if (report->options.limit)
        return report->options.limit;
    return report->printer.is_terminal && !report->options.all ? on_terminal : SIZE_MAX;
}

void report_note_more(struct report *report, size_t count, const char *what)
{
    if (count)
        printer_line(&report->printer, STYLE_FAINT,
                     ELLIPSIS " and %s more %s%s; --limit 0 shows all", units_count(count).text,
                     what, plural(count));
}

void report_append_stack(const struct report *report, struct buffer *out, uint32_t stack)
{
    size_t most = report->printer.is_terminal && !report->options.all ? TERMINAL_FRAMES : SIZE_MAX;
    size_t count = 0;
    for (; stack; stack = catalog_stack(report->catalog, stack)->caller) {
        if (count++ >= most)
            continue;
        size_t start = out->size;
        buffer_text(out, "    ");
        frame_as_text(out, report->catalog, catalog_stack(report->catalog, stack)->frame);
        printer_shorten_names(&report->printer, out, start);
        buffer_byte(out, '\n');
    }
    if (count > most)
        buffer_format(out, "    " ELLIPSIS " and %zu more; --all shows them\n", count - most);
}

void cuts_as_json(struct buffer *out, struct cut_counts cut)
{
    if (cut.began_earlier)
        json_unsigned(out, "began_earlier", cut.began_earlier);
    if (cut.unfinished)
        json_unsigned(out, "unfinished", cut.unfinished);
}

const char *cuts_as_text(struct cut_counts cut, struct buffer *scratch)
{
    scratch->size = 0;
    if (cut.began_earlier)
        buffer_format(scratch, "[%s began earlier", units_count(cut.began_earlier).text);
    if (cut.unfinished)
        buffer_format(scratch, "%s%s unfinished", scratch->size ? ", " : "[",
                      units_count(cut.unfinished).text);
    buffer_text(scratch, scratch->size ? "]" : "");
    return buffer_string(scratch);
}

bool report_shows_profiles(const struct report *report)
{
    return !report->aggregate->grouping.names.count && !report->options.interval_ns;
}
