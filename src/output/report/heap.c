/* The heap's part in a report. */
#include "base/units.h"
#include "output/heap/report.h"
#include "output/report/report.h"
#include "stream/allocation.h"

/* Grouped, at intervals or as a tree, heap events are rows like any others. */
bool report_has_heap_part(const struct report *report)
{
    const struct sonde_report_options *options = &report->options;
    return report->has_heaps && !options->by && !options->per && !options->sums &&
           !options->histogram && !options->interval_ns && !options->separator &&
           (options->view == SONDE_REPORT_TABLE || options->view == SONDE_REPORT_CALLERS);
}

static bool is_for_rows(const struct report *report, const struct event *event)
{
    struct allocation call;
    if (!allocation_read(event->payload, event->payload_size, &call) ||
        action_is_of_process(call.action))
        return false;
    return (action_allocates(call.action) || report->options.view == SONDE_REPORT_TABLE) &&
           window_has_thread(report->window, event->context);
}

void report_take_heap_events(struct report *report, struct batch *batch)
{
    report->has_heaps = heaps_begin_batch(&report->heaps, report->catalog, batch);
    if (!report->has_heaps)
        return;
    bool takes_all = report_has_heap_part(report);
    report->profile->with_allocations = report->options.view != SONDE_REPORT_TABLE;
    report->other_events.count = 0;
    for (const struct event *event = batch->events; event < batch->events + batch->event_count;
         event++) {
        if (!heaps_add(&report->heaps, event) || (!takes_all && is_for_rows(report, event)))
            VECTOR_PUSH(&report->other_events, *event);
    }
    batch->events = report->other_events.items;
    batch->event_count = report->other_events.count;
}

void report_gather_notes(struct report *report)
{
    bool has_heap_part = report_has_heap_part(report);
    report->notes = notes_of(report->window, &report->heaps);
    VECTOR_EACH (note, &report->notes.all) {
        if (note->kind != NOTE_ESTIMATED || has_heap_part)
            continue;
        free(note->text);
        note->text = text_copy("The heap was sampled, and its events here are not scaled up.");
    }
    notes_add_least_duration(&report->notes, report->options.min_duration_ns);
}

bool print_heap(struct report *report)
{
    if (!report_has_heap_part(report))
        return false;
    if (report->options.tids)
        catalog_warn(report->stream->catalog,
                     "threads share a heap, so --tid does not narrow its report; try --by tid");
    struct heap_report part = {
        .catalog = report->catalog,
        .notes = &report->notes,
        .origin_ns = report->stream->origin_ns,
        .wrappers = report->options.wrappers,
        .keep_wrappers = report->options.no_fold,
        .functions = report->options.functions,
        .callers = report->options.view == SONDE_REPORT_CALLERS,
        .limit = report->options.limit,
    };
    HEAPS_EACH (heap, &report->heaps) {
        part.heap = heap;
        if (report->options.json) {
            print_heap_as_json(&report->printer, &part);
        } else {
            report_begin_section(report);
            print_heap_report(&report->printer, &part);
        }
    }
    return true;
}
