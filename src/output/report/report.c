#include "output/report/report.h"

#include "analysis/slow/examiner.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/sized.h"
#include "base/units.h"
#include "output/heap/report.h"
#include "output/notes.h"
#include "output/places.h"
#include "output/report/tallies.h"
#include "stream/names.h"

static bool selects_point(const void *report, uint32_t point)
{
    return report_selects_point(report, point);
}

/* Only a whole run shows that a point never fired. */
static enum empty_rows empty_rows_of(const struct report *report)
{
    if (report->options.all)
        return EMPTY_ALL;
    bool is_whole = !report->stream->incomplete && !report->stream->is_excerpt &&
                    !report->options.tids && !report->options.min_duration_ns &&
                    report_shows_profiles(report);
    return is_whole ? EMPTY_NAMED : EMPTY_NONE;
}

static struct row_order selected_rows(struct report *report)
{
    struct row_order order = rows_gather(report->aggregate, empty_rows_of(report));
    size_t kept = 0;
    bool hides_locks = report_has_lock_part(report);
    VECTOR_EACH (entry, &order.rows)
        if (report_selects_point(report, aggregate_key(report->aggregate, entry->row).point) &&
            !(hides_locks && lock_type_of(row_type(report->aggregate, entry->row))))
            order.rows.items[kept++] = *entry;
    order.rows.count = kept;
    return order;
}

static bool is_text(const struct report *report)
{
    return !report->options.json && !report->options.separator;
}

static void print_rows(struct report *report)
{
    struct row_order order = selected_rows(report);
    if (is_text(report)) {
        print_counters(report);
        print_row_tables(report, &order);
    } else {
        rows_sort(report->aggregate, &order, report->sort);
        (report->options.json ? print_rows_as_json : print_rows_separated)(report, &order);
    }
    VECTOR_FREE(&order.rows);
}

static struct sonde_error *end_interval(struct report *report, uint64_t until_ns)
{
    report->until_ns = until_ns;
    aggregate_join_names(report->aggregate);
    if (is_text(report)) {
        report_begin_section(report);
        printer_line(&report->printer, STYLE_HEADING, "From %.3f s to %.3f s",
                     (double)(report->from_ns - report->stream->start_ns) / NS_PER_SECOND,
                     (double)(until_ns - report->stream->start_ns) / NS_PER_SECOND);
        report->under_heading = true;
    }
    print_locks(report);
    print_rows(report);
    report->under_heading = false;
    if (report->locks)
        locks_clear(report->locks);
    aggregate_clear(report->aggregate);
    report->from_ns = until_ns;
    return printer_flush(&report->printer);
}

/* As text, a call graph stands in place of the rows, unless they were asked for by a grouping. */
static bool graph_replaces_rows(const struct report *report)
{
    return report->graph && is_text(report) && !report->aggregate->grouping.names.count;
}

static void add_events(struct report *report, const struct event *events, size_t count)
{
    count = report_take_lock_events(report, &events, count);
    if (report->graph)
        call_graph_add_events(report->graph, events, count);
    if (!graph_replaces_rows(report) || report->graph->nodes.count == 1)
        aggregate_add_events(report->aggregate, events, count);
    if (report->functions)
        call_graph_add_events(report->functions, events, count);
    if (catalog_may_have_profile(report->catalog))
        profile_add_events(report->profile, events, count);
}

/* Intervals in which nothing happened are joined to the next one. */
static uint64_t end_of_interval(const struct report *report, uint64_t next_event, uint64_t reached)
{
    uint64_t interval = report->options.interval_ns;
    uint64_t passed = (reached - report->from_ns) / interval;
    uint64_t empty = (MAX(next_event, report->from_ns) - report->from_ns) / interval;
    return report->from_ns + MIN(passed, empty + 1) * interval;
}

static struct sonde_error *add_batch(struct report *report, const struct batch *batch)
{
    aggregate_add_totals(report->aggregate, batch->totals, batch->total_count);
    report->has_counter_totals |= batch_has_counter_totals(batch, report->catalog);
    size_t done = 0;
    uint64_t interval = report->options.interval_ns;
    uint64_t reached = batch->last ? report->from_ns : batch->watermark;
    while (interval && reached > report->from_ns && reached - report->from_ns >= interval) {
        uint64_t next_event = done < batch->event_count ? batch->events[done].time : reached;
        uint64_t until = end_of_interval(report, next_event, reached);
        for (; done < batch->event_count && batch->events[done].time < until; done++)
            add_events(report, &batch->events[done], 1);
        TRY(end_interval(report, until));
    }
    if (done < batch->event_count)
        add_events(report, batch->events + done, batch->event_count - done);
    return NULL;
}

/* A counter that never got its turn has not counted zero. */
static void skip_counters_that_never_ran(struct report *report)
{
    for (uint32_t row = 0; row < report->aggregate->rows.count; row++) {
        const struct measures *measures = row_measures(&report->aggregate->rows.items[row]);
        if (measures->enabled_ns && !measures->running_ns)
            catalog_skip(report->stream->catalog, aggregate_key(report->aggregate, row).point,
                         REASON_NEVER_RAN);
    }
}

static struct sonde_error *read_stream(struct report *report)
{
    report->from_ns = report->stream->start_ns;
    for (struct batch batch = {0}; !batch.last;) {
        TRY(stream_read(report->stream, &batch));
        if (report->examiner) {
            examiner_add(report->examiner, &batch);
            continue;
        }
        report_take_heap_events(report, &batch);
        profile_add_waits(report->profile, batch.waits, batch.wait_count);
        TRY(add_batch(report, &batch));
    }
    report->until_ns = MAX(report->stream->end_ns, report->from_ns);
    aggregate_join_names(report->aggregate);
    report_gather_notes(report);
    locks_add_notes(report->locks, report->window, &report->notes);
    if (report->has_counter_totals && !report->options.interval_ns)
        skip_counters_that_never_ran(report);
    return grouping_check(&report->aggregate->grouping);
}

static void print_body(struct report *report)
{
    bool has_heap = print_heap(report);
    print_locks(report);
    if (report->graph && is_text(report)) {
        bool drawn = print_graphs(report);
        if (drawn && graph_replaces_rows(report))
            return;
        if (!drawn && !has_heap)
            catalog_warn(report->stream->catalog, "there is no call graph without %%call or -g");
    }
    print_rows(report);
    if (is_text(report) && report_shows_profiles(report))
        print_profiles(report);
}

/* What a later comparison must know of a report that is kept as its baseline. */
static void scope_as_json(struct report *report)
{
    struct buffer *out = &report->printer.text;
    SCOPED_FREE struct asked_list asked = notes_list_asked(report->stream->catalog);
    json_open_array(out, "asked");
    VECTOR_EACH (name, &asked.names)
        json_string(out, NULL, *name);
    json_close_array(out);
    json_unsigned(out, "omissions", catalog_number_property(report->catalog, PROPERTY_OMISSIONS));
    limit_as_json(out, &report->options);
}

static void print_ending_as_json(struct report *report)
{
    if (report->graph)
        print_graphs(report);
    print_waits_as_json(report);
    print_skipped_as_json(&report->printer, report->catalog);
    open_summary_as_json(&report->printer.text, report->stream);
    scope_as_json(report);
    notes_as_json(&report->printer.text, &report->notes);
    HEAPS_EACH (heap, &report->heaps)
        heap_summary_as_json(&report->printer.text, report->catalog, heap);
    json_close_line(&report->printer.text);
}

static struct sonde_error *run_report(struct report *report)
{
    TRY(sort_key_parse(report->options.sort, &report->sort));
    TRY(read_stream(report));
    report_warn_of_unknown_choices(report);
    if (report->examiner)
        TRY(print_slow_calls(report));
    else if (report->options.interval_ns)
        TRY(end_interval(report, report->until_ns));
    else
        print_body(report);
    print_crashes(report);
    if (report->options.json)
        print_ending_as_json(report);
    else if (is_text(report))
        print_footer(report);
    return NULL;
}

static bool is_grouped_or_graph(const struct sonde_report_options *options)
{
    return options->by || options->per || options->sums || options->histogram ||
           options->view != SONDE_REPORT_TABLE;
}

struct sonde_error *sonde_report_check(const struct sonde_report_options *options)
{
    struct sonde_report_options ours;
    TRY(SIZED_COPY(&ours, options));
    if (ours.view != SONDE_REPORT_TABLE && (ours.interval_ns || ours.separator))
        return error_new("a call graph cannot be shown at intervals or as separated fields");
    if (ours.json && ours.separator)
        return error_new("choose either JSON or separated fields");
    if (ours.slow_above_ns && !ours.slow)
        return error_new("--above says which calls are slow, and needs --slow FUNC");
    if (ours.slow &&
        (is_grouped_or_graph(&ours) || ours.sort || ours.interval_ns || ours.separator ||
         ours.min_duration_ns || (ours.functions && ours.functions[0])))
        return error_hint(error_new("--slow is a report of its own, with no grouping, call graph, "
                                    "order or other FUNCTION"),
                          "--above TIME, rather than --min-duration, says which calls are slow.");
    enum sort_key key;
    return sort_key_parse(ours.sort, &key);
}

bool sonde_report_needs_events(const struct sonde_report_options *options)
{
    struct sonde_report_options ours;
    sonde_error_free(SIZED_COPY(&ours, options));
    return is_grouped_or_graph(&ours) || ours.slow;
}

static struct call_graph *new_graph(const struct report *report, enum graph_shape shape)
{
    struct call_graph *graph = call_graph_new(report->catalog, shape);
    graph->least_ns = report->options.min_duration_ns;
    return graph;
}

struct sonde_error *sonde_report(struct sonde_stream *stream,
                                 const struct sonde_report_options *options, FILE *file)
{
    TRY(sonde_report_check(options));
    const struct catalog *catalog = stream->catalog;
    struct report report = {.catalog = catalog, .printer = printer_on(file)};
    TRY(SIZED_COPY(&report.options, options));
    stream->can_wait = !report.options.interval_ns;
    report.printer.keeps_names_whole = stream->keeps_names_whole;
    stream_confirm_tallies(stream, &report.options, report.options.view != SONDE_REPORT_TABLE);
    report.window = window_open(
        stream, &(struct window_options){.pids = report.options.pids, .tids = report.options.tids});
    report.stream = &report.window->stream;
    if (report.options.functions && !report.options.functions[0])
        report.options.functions = NULL;
    report.aggregate = aggregate_for_report(catalog, &report.options);
    report.aggregate->selects = selects_point;
    report.aggregate->selects_data = &report;
    report.examiner = report.options.slow ? report_new_examiner(&report) : NULL;
    report.profile = profile_new(catalog);
    report.profile->least_ns = report.options.min_duration_ns;
    if (report.options.view == SONDE_REPORT_TREE) {
        report.graph = new_graph(&report, GRAPH_TREE);
    } else if (report.options.view != SONDE_REPORT_TABLE) {
        report.graph = new_graph(&report, GRAPH_PAIRS);
        report.functions = new_graph(&report, GRAPH_FLAT);
    }

    struct sonde_error *error = run_report(&report);
    aggregate_free(report.aggregate);
    examiner_free(report.examiner);
    profile_free(report.profile);
    heaps_free(&report.heaps);
    VECTOR_FREE(&report.other_events);
    locks_free(report.locks);
    VECTOR_FREE(&report.events_of_rows);
    notes_free(&report.notes);
    window_close(report.window);
    call_graph_free(report.graph);
    call_graph_free(report.functions);
    return error_first(error, printer_finish(&report.printer));
}
