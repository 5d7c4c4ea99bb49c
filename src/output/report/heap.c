/* The heap's part in a report. */
#include "output/heap/report.h"
#include "output/report/report.h"
#include "stream/allocation.h"

/* Grouped, at intervals or as a tree, heap events are rows like any others. */
static bool has_own_part(const struct report *report)
{
    const struct sonde_report_options *options = &report->options;
    return report->heap && !options->by && !options->per && !options->sums && !options->histogram &&
           !options->interval_ns && !options->separator &&
           (options->view == SONDE_REPORT_TABLE || options->view == SONDE_REPORT_CALLERS);
}

static bool is_for_rows(const struct report *report, const struct event *event)
{
    struct allocation call;
    if (!allocation_read(event->payload, event->payload_size, &call) ||
        call.action > HEAP_REALLOCATE)
        return false;
    return call.action != HEAP_FREE || report->options.view == SONDE_REPORT_TABLE;
}

void report_take_heap_events(struct report *report, struct batch *batch)
{
    if (!report->heap && catalog_has_heap(report->catalog))
        report->heap = heap_new(report->catalog);
    if (!report->heap)
        return;
    if (batch->lost)
        heap_note_loss(report->heap);
    bool takes_all = has_own_part(report);
    report->profile->with_allocations = report->options.view != SONDE_REPORT_TABLE;
    report->other_events.count = 0;
    for (const struct event *event = batch->events; event < batch->events + batch->event_count;
         event++) {
        const pid_t *pids = report->options.pids;
        if (pids && !context_is_among(catalog_context(report->catalog, event->context), pids, NULL))
            continue;
        if (!heap_add(report->heap, event) || (!takes_all && is_for_rows(report, event)))
            VECTOR_PUSH(&report->other_events, *event);
    }
    batch->events = report->other_events.items;
    batch->event_count = report->other_events.count;
}

bool print_heap(struct report *report)
{
    if (!has_own_part(report))
        return false;
    if (report->options.tids)
        catalog_warn(report->stream->catalog,
                     "threads share a heap, so --tid does not narrow its report; try --by tid");
    struct heap_report heap = {
        .heap = report->heap,
        .catalog = report->catalog,
        .wrappers = report->options.wrappers,
        .keep_wrappers = report->options.no_fold,
        .functions = report->options.functions,
        .callers = report->options.view == SONDE_REPORT_CALLERS,
        .limit = report->options.limit,
    };
    if (report->options.json) {
        print_heap_as_json(&report->printer, &heap);
    } else {
        report_begin_section(report);
        print_heap_report(&report->printer, &heap);
    }
    return true;
}
