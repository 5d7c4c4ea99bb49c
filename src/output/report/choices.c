/* The functions, threads and processes that a report is narrowed to. */
#include "output/report/report.h"

#include "output/name_globs.h"
#include "stream/names.h"

bool report_selects(const struct report *report, const char *name)
{
    for (const char *const *glob = report->options.functions; glob && *glob; glob++)
        if (printed_name_matches(*glob, name))
            return true;
    return !report->options.functions;
}

static bool is_name_in_catalog(const struct catalog *catalog, const char *glob)
{
    SCOPED_BUFFER scratch = {0};
    for (uint32_t id = 1; id < catalog_point_end(catalog); id++)
        if (printed_name_matches(glob, point_symbol_name(catalog, id, &scratch)) ||
            printed_name_matches(glob, point_event_name(catalog, id, &scratch)))
            return true;
    for (uint32_t id = 1; id < catalog_frame_end(catalog); id++)
        if (printed_name_matches(glob, frame_symbol_name(catalog, id, false, &scratch)))
            return true;
    return false;
}

static void warn_of_unknown_ids(struct catalog *catalog, const pid_t *ids, bool are_threads)
{
    for (; ids && *ids; ids++) {
        bool is_known = false;
        for (uint32_t id = 1; !is_known && id < catalog_context_end(catalog); id++) {
            const struct context *context = catalog_context(catalog, id);
            is_known = *ids == (are_threads ? context->tid : context->pid);
        }
        if (!is_known)
            catalog_warn_of_omission(catalog, "%s %d has no events",
                                     are_threads ? "thread" : "process", *ids);
    }
}

void report_warn_of_unknown_choices(struct report *report)
{
    warn_of_unknown_ids(report->stream->catalog, report->options.pids, false);
    warn_of_unknown_ids(report->stream->catalog, report->options.tids, true);
    for (const char *const *glob = report->options.functions; glob && *glob; glob++)
        if (!is_name_in_catalog(report->catalog, *glob))
            catalog_warn_of_omission(report->stream->catalog, "no function or event matches '%s'",
                                     *glob);
}

bool report_selects_point(const struct report *report, uint32_t point)
{
    SCOPED_BUFFER scratch = {0};
    return !report->options.functions ||
           report_selects(report, point_symbol_name(report->catalog, point, &scratch)) ||
           report_selects(report, point_event_name(report->catalog, point, &scratch));
}
