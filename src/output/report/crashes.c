/* The processes that a signal killed. The notes name them too, but without their stacks. */
#include "base/json.h"
#include "output/fields.h"
#include "output/places.h"
#include "output/report/report.h"
#include "stream/signals.h"

#define MOST_STACKS 4

static void print_as_json(struct report *report, const struct event *crash)
{
    struct buffer *out = &report->printer.text;
    const struct catalog *catalog = report->catalog;
    const struct context *context = catalog_context(catalog, crash->context);
    json_open_line(out, "crash");
    json_string(out, "event", CRASH_EVENT);
    json_unsigned(out, "time", crash->time);
    json_signed(out, "pid", context->pid);
    json_signed(out, "tid", context->tid);
    json_string(out, "comm", context->comm);
    fields_as_json(out, "fields", catalog_type(catalog, catalog_point(catalog, crash->point)->type),
                   cursor_over(crash->payload, crash->payload_size));
    stack_as_json(out, "stack", catalog, crash->stack);
    json_close_line(out);
    printer_end_line(&report->printer);
}

static void print_as_text(struct report *report, const struct event *crash)
{
    struct printer *printer = &report->printer;
    const struct catalog *catalog = report->catalog;
    const struct context *context = catalog_context(catalog, crash->context);
    SCOPED_BUFFER fields = {0};
    fields_as_text(&fields, catalog_type(catalog, catalog_point(catalog, crash->point)->type),
                   cursor_over(crash->payload, crash->payload_size), " ");
    report_begin_section(report);
    printer_line(printer, STYLE_BAD, "Crash in thread %d: %s", context->tid,
                 buffer_string(&fields));
    size_t start = printer->text.size;
    deep_stack_as_text(&printer->text, catalog, crash->stack, "    ");
    printer_shorten_names(printer, &printer->text, start);
    printer_end_line(printer);
}

void print_crashes(struct report *report)
{
    const struct window *window = report->window;
    if (report->options.json) {
        VECTOR_EACH (crash, &window->bugs)
            print_as_json(report, crash);
        VECTOR_EACH (crash, &window->other_crashes)
            print_as_json(report, crash);
    } else if (report->options.separator) {
        VECTOR_EACH (crash, &window->bugs)
            crash_warn(report->stream->catalog, crash);
    } else {
        for (size_t i = 0; i < MIN(window->bugs.count, MOST_STACKS); i++)
            print_as_text(report, &window->bugs.items[i]);
    }
}
