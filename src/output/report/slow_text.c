#include "base/clock.h"
#include "base/units.h"
#include "output/fields.h"
#include "output/notes.h"
#include "output/report/slow.h"
#include "output/table.h"
#include "stream/names.h"

#include <inttypes.h>
#include <math.h>

static void formatted_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2);

static void formatted_cell(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    table_cell(table, text);
}

static struct short_text time_text(double ns)
{
    return ns > 0 ? units_time((uint64_t)round(ns)) : (struct short_text){"0"};
}

static struct short_text mean_text(long double mean)
{
    struct short_text out = {""};
    if (mean >= 100 && mean < 0x1p63L)
        return units_count((uint64_t)roundl(mean));
    (void)snprintf(out.text, sizeof out.text, fabsl(mean) < 100 ? "%.3Lg" : "%.15Lg", mean);
    return out;
}

static void add_extra(struct table *table, double ns)
{
    formatted_cell(table, "%s%s", ns > 0 ? "+" : ns < 0 ? "-" : "", time_text(fabs(ns)).text);
}

static void add_extra_and_share(struct table *table, const struct contrast *contrast, double ns)
{
    add_extra(table, ns);
    double tenths = round(1000 * ns / contrast->extra_ns);
    formatted_cell(table, "%.1f%%", tenths == 0 ? 0 : tenths / 10);
}

/* In how many of the calls of each pace something was found. */
static void add_presence(struct table *table, const struct contrast *contrast, uint64_t usual,
                         uint64_t slow)
{
    formatted_cell(table, "%s of %s", units_count(slow).text,
                   units_count(contrast->calls[SLOW].calls).text);
    formatted_cell(table, "%s of %s", units_count(usual).text,
                   units_count(contrast->calls[USUAL].calls).text);
}

static void add_part(struct table *table, const struct contrast *contrast,
                     const struct part_difference *difference)
{
    const struct part_means *usual = &difference->means[USUAL], *slow = &difference->means[SLOW];
    add_extra_and_share(table, contrast, slow->self_ns - usual->self_ns);
    if (slow->total != slow->self_ns || usual->total != usual->self_ns)
        add_extra(table, slow->total - usual->total);
    else
        table_cell(table, NULL);
    table_cell(table, mean_text(slow->count).text);
    table_cell(table, mean_text(usual->count).text);
    formatted_cell(table, "%s of %s", units_count(slow->calls).text,
                   units_count(contrast->calls[SLOW].calls).text);
    formatted_cell(table, "%s%s", difference->part->name,
                   difference->part->kind == PART_SYSTEM_CALL ? " [system call]" : "");
}

static void add_remainder(struct table *table, const struct contrast *contrast, double ns,
                          const char *name)
{
    add_extra_and_share(table, contrast, ns);
    for (int column = 0; column < 4; column++)
        table_cell(table, NULL);
    table_styled_cell(table, name, STYLE_PLAIN);
}

static void print_time(struct printer *printer, const struct contrast *contrast)
{
    static const char own[] = "[its own code, or what has no probe]";
    struct table table = {.printer = printer};
    table_column(&table, "Extra", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Share", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Inclusive", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Calls", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Usually", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "In", COLUMN_NUMBER, STYLE_FAINT);
    table_column(&table, "Where a slow call spends it", COLUMN_NAME, STYLE_ACCENT);
    bool has_own_row = false;
    VECTOR_EACH (difference, &contrast->parts) {
        if (!part_divides_time(difference->part->kind))
            break;
        double extra = difference->means[SLOW].self_ns - difference->means[USUAL].self_ns;
        if (!has_own_row && fabs(extra) < fabs(contrast->unexplained_ns)) {
            add_remainder(&table, contrast, contrast->unexplained_ns, own);
            has_own_row = true;
        }
        add_part(&table, contrast, difference);
    }
    if (!has_own_row)
        add_remainder(&table, contrast, contrast->unexplained_ns, own);
    SCOPED_FREE char *rest =
        text_format("[%s more; --all shows %s]", units_count(contrast->rest_count).text,
                    contrast->rest_count == 1 ? "it" : "them");
    if (contrast->rest_count)
        add_remainder(&table, contrast, contrast->rest_ns, rest);
    printer_blank_line(printer);
    table_finish(&table);
}

static void add_total(struct table *table, const struct part *part, double total)
{
    if (part->kind == PART_ALLOCATION)
        table_cell(table, units_bytes((uint64_t)round(total)).text);
    else
        table_cell(table,
                   part->weighs_time
                       ? units_mark(time_text(total), part->kind == PART_SAMPLE && total > 0).text
                       : NULL);
}

static void print_other_parts(struct printer *printer, const struct contrast *contrast,
                              enum part_kind kind, const char *title)
{
    struct table table = {.printer = printer};
    table_column(&table, kind == PART_ALLOCATION ? "Bytes" : "Time", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Usually", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Count", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Usually", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "In", COLUMN_NUMBER, STYLE_FAINT);
    table_column(&table, title, COLUMN_NAME, STYLE_ACCENT);
    bool is_first = true;
    VECTOR_EACH (difference, &contrast->parts) {
        const struct part_means *usual = &difference->means[USUAL],
                                *slow = &difference->means[SLOW];
        if (difference->part->kind != kind)
            continue;
        if (is_first)
            printer_blank_line(printer);
        is_first = false;
        add_total(&table, difference->part, slow->total);
        add_total(&table, difference->part, usual->total);
        table_cell(&table, mean_text(slow->count).text);
        table_cell(&table, mean_text(usual->count).text);
        formatted_cell(&table, "%s of %s", units_count(slow->calls).text,
                       units_count(contrast->calls[SLOW].calls).text);
        table_cell(&table, difference->part->name);
    }
    table_finish(&table);
}

static void add_range(struct table *table, const struct number_sums *sums)
{
    if (sums->min == sums->max)
        table_cell(table, mean_text(sums->min).text);
    else
        formatted_cell(table, "%s (%s to %s)", mean_text(sums->sum / sums->calls).text,
                       mean_text(sums->min).text, mean_text(sums->max).text);
}

static void print_arguments(struct printer *printer, const struct event_type *type,
                            const struct contrast *contrast)
{
    printer_blank_line(printer);
    if (!contrast->values.count && !contrast->numbers.count) {
        printer_line(
            printer, STYLE_FAINT, "%s",
            type->field_count
                ? "No argument sets the slow calls apart by more than chance would."
                : "No arguments were recorded; a probe such as 'FUNC%call $params' has them.");
        return;
    }
    struct table table = {.printer = printer};
    table_column(&table, "Slow calls", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Usual calls", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Argument", COLUMN_TEXT, STYLE_ACCENT);
    VECTOR_EACH (difference, &contrast->values) {
        SCOPED_BUFFER text = {0};
        struct cursor value = cursor_over(difference->value->bytes, difference->value->size);
        value_as_text(&text, &value);
        add_presence(&table, contrast, difference->calls[USUAL], difference->calls[SLOW]);
        formatted_cell(&table, "%s = %s", difference->name, buffer_string(&text));
    }
    VECTOR_EACH (difference, &contrast->numbers) {
        add_range(&table, &difference->sums[SLOW]);
        add_range(&table, &difference->sums[USUAL]);
        table_cell(&table, difference->name);
    }
    table_finish(&table);
}

static void print_slowest(struct printer *printer, const struct catalog *catalog,
                          const struct event_type *type, const struct contrast *contrast)
{
    struct table table = {.printer = printer};
    table_column(&table, "Slowest", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Began at", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Thread", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Arguments", COLUMN_LIST, STYLE_PLAIN);
    SCOPED_BUFFER scratch = {0};
    for (size_t i = 0; i < slowest_call_count(contrast); i++) {
        const struct ended_call *call = &contrast->history->slowest[i];
        SCOPED_BUFFER fields = {0};
        fields_as_text(&fields, type, ended_call_fields(call, type, &scratch), " ");
        table_cell(&table, units_time(call->duration).text);
        formatted_cell(&table, "%" PRIu64 ".%06" PRIu64, (uint64_t)(call->start / NS_PER_SECOND),
                       (uint64_t)(call->start % NS_PER_SECOND / NS_PER_US));
        formatted_cell(&table, "%d", catalog_context(catalog, call->context)->tid);
        table_cell(&table, buffer_string(&fields));
    }
    printer_blank_line(printer);
    table_finish(&table);
}

static void print_lack_of_contrast(struct printer *printer, const char *name,
                                   const struct contrast *contrast)
{
    const struct history *history = contrast->history;
    const struct call_sums *all = &history->calls;
    if (!all->calls) {
        printer_line(printer, STYLE_HEADING, "%s has no whole call.", name);
        return;
    }
    printer_line(printer, STYLE_HEADING, "%s: %s call%s, of %s to %s.", name,
                 units_count(all->calls).text, plural(all->calls), units_time(all->min_ns).text,
                 units_time(all->max_ns).text);
    if (history->above_ns)
        printer_line(printer, STYLE_PLAIN, "%s above %s, so there is nothing to compare.",
                     contrast->calls[SLOW].calls ? "All are" : "None is",
                     units_time(history->above_ns).text);
    else
        printer_line(printer, STYLE_PLAIN, "None stands out as slow; --above TIME draws the line.");
}

void print_contrast(struct printer *printer, const struct catalog *catalog,
                    const struct contrast *contrast)
{
    const struct history *history = contrast->history;
    const struct event_type *type =
        catalog_type(catalog, catalog_point(catalog, history->point)->type);
    const struct call_sums *usual = &contrast->calls[USUAL], *slow = &contrast->calls[SLOW];
    SCOPED_BUFFER scratch = {0};
    SCOPED_BUFFER name = {0};
    buffer_text(&name, point_shown_name(catalog, history->point, &scratch));
    printer_shorten_names(printer, &name, 0);
    if (usual->calls && slow->calls) {
        printer_line(printer, STYLE_HEADING, "%s: %s slow call%s of %s, %s %s",
                     buffer_string(&name), units_count(slow->calls).text, plural(slow->calls),
                     units_count(history->calls.calls).text, history->above_ns ? "above" : "from",
                     units_time(history->above_ns ? history->above_ns : slow->min_ns).text);
        printer_line(printer, STYLE_PLAIN, "On average a slow call takes %s, and a usual one %s.",
                     time_text(mean_for_call(slow, slow->total_ns)).text,
                     time_text(mean_for_call(usual, usual->total_ns)).text);
        print_time(printer, contrast);
        print_other_parts(printer, contrast, PART_SPAN, "Spans in a slow call");
        print_other_parts(printer, contrast, PART_SAMPLE, "Samples in a slow call");
        print_other_parts(printer, contrast, PART_ALLOCATION, "Allocations in a slow call");
        print_other_parts(printer, contrast, PART_EVENT, "Events in a slow call");
        print_arguments(printer, type, contrast);
        print_slowest(printer, catalog, type, contrast);
    } else {
        print_lack_of_contrast(printer, buffer_string(&name), contrast);
    }
    if (contrast->notes.all.count)
        printer_blank_line(printer);
    VECTOR_EACH (note, &contrast->notes.all)
        print_note(printer, note);
}
