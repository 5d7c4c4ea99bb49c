/* The report of --slow. */
#include "output/report/slow.h"

#include "base/json.h"
#include "base/nearest.h"
#include "output/name_globs.h"
#include "output/report/report.h"
#include "stream/names.h"

#define TERMINAL_ROWS 12

static bool is_examined(const void *data, uint32_t point)
{
    const struct report *report = data;
    SCOPED_BUFFER scratch = {0};
    return printed_name_matches(report->options.slow,
                                point_symbol_name(report->catalog, point, &scratch)) ||
           printed_name_matches(report->options.slow,
                                point_event_name(report->catalog, point, &scratch));
}

struct examiner *report_new_examiner(const struct report *report)
{
    return examiner_new(report->catalog, &(struct examiner_options){is_examined, report,
                                                                    report->options.slow_above_ns});
}

static struct sonde_error *explain_absence(const struct report *report)
{
    const struct catalog *catalog = report->catalog;
    const char *wanted = report->options.slow;
    SCOPED_BUFFER scratch = {0};
    for (uint32_t id = 1; id < catalog_point_end(catalog); id++) {
        if (catalog_type(catalog, catalog_point(catalog, id)->type)->role != ROLE_CALL ||
            !is_examined(report, id))
            continue;
        const char *reason = catalog_skip_reason(report->stream->catalog, id);
        return reason ? error_new("%s was skipped: %s", wanted, reason)
                      : error_new("%s has no calls here", wanted);
    }
    struct nearest nearest = {.wanted = wanted};
    for (uint32_t id = 1; id < catalog_point_end(catalog); id++)
        if (catalog_type(catalog, catalog_point(catalog, id)->type)->role == ROLE_CALL)
            nearest_offer(&nearest, point_shown_name(catalog, id, &scratch));
    struct sonde_error *error = error_new("the recording has no span or %%call named '%s'", wanted);
    if (nearest.count)
        return nearest_hint(&nearest, error);
    return error_hint(error,
                      "Time it, with its arguments and its callees: sonde record -P '%s%%call "
                      "$params' -P '*%%call'",
                      wanted);
}

static int most_time_first(const void *first, const void *second)
{
    const struct history *a = *(struct history *const *)first,
                         *b = *(struct history *const *)second;
    int order = COMPARE(b->calls.total_ns, a->calls.total_ns);
    return order ? order : COMPARE(a->point, b->point);
}

struct sonde_error *print_slow_calls(struct report *report)
{
    struct examiner *examiner = report->examiner;
    if (!examiner->histories.count)
        return explain_absence(report);
    VECTOR_SORT(&examiner->histories, most_time_first);
    VECTOR_EACH (history, &examiner->histories) {
        SCOPED(contrast_free)
        struct contrast contrast =
            contrast_of(examiner, *history,
                        report_limit(report, report->options.json ? SIZE_MAX : TERMINAL_ROWS),
                        report->options.all);
        if (report->options.json) {
            json_open_line(&report->printer.text, "slow");
            contrast_as_json(&report->printer.text, report->catalog, &contrast);
            json_close_line(&report->printer.text);
            printer_end_line(&report->printer);
        } else {
            report_begin_section(report);
            print_contrast(&report->printer, report->catalog, &contrast);
        }
    }
    return NULL;
}
