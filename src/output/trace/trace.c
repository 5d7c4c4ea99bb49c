#include "base/clock.h"
#include "base/json.h"
#include "base/sized.h"
#include "base/units.h"
#include "output/places.h"
#include "output/trace/lines.h"
#include "output/trace/slow_calls.h"
#include "output/trace/tail.h"
#include "stream/signals.h"
#include "stream/span_counts.h"

#include <sonde/trace.h>

struct trace {
    struct sonde_trace_options options;
    struct sonde_stream *stream;
    struct printer printer;
    struct lines lines;
    struct slow_calls slow_calls;
    struct tail tail;
    struct map open_in_tail; /* by a context's `first`: its open calls whose enters were printed */

    VECTOR(size_t) depths; /* by a context's `first`; plus 1, so that 0 is "not seen yet" */
    /* By thread, the context of its last call: other sources have contexts of their own. */
    struct map calling_contexts;
    uint32_t last_calling_context;
};

static size_t *depth_slot(struct trace *trace, uint32_t context)
{
    uint32_t first = catalog_context(trace->stream->catalog, context)->first;
    VECTOR_EXTEND(&trace->depths, (size_t)first + 1);
    size_t *slot = &trace->depths.items[first];
    if (!*slot)
        *slot = 1 + MIN(map_get(&trace->stream->inherited_depths, first), UINT32_MAX);
    return slot;
}

/* How many calls are open around the event. */
static size_t follow_depth(struct trace *trace, const struct event *event)
{
    const struct context *context = catalog_context(trace->stream->catalog, event->context);
    if (event->kind != EVENT_ENTER && event->kind != EVENT_EXIT) {
        uint32_t calling = (uint32_t)map_get(&trace->calling_contexts, (uint32_t)context->tid);
        size_t own = *depth_slot(trace, event->context) - 1;
        return own || context->fiber || !calling ? own : *depth_slot(trace, calling) - 1;
    }
    if (event->context != trace->last_calling_context && event->context &&
        !context_holds_spans(context))
        map_put(&trace->calling_contexts, (uint32_t)context->tid, event->context);
    trace->last_calling_context = event->context;
    size_t *slot = depth_slot(trace, event->context);
    if (event->kind == EVENT_ENTER)
        return (*slot)++ - 1;
    *slot -= *slot > 1;
    return *slot - 1;
}

static bool is_wanted(const struct trace *trace, const struct event *event, size_t depth)
{
    const struct context *context = catalog_context(trace->stream->catalog, event->context);
    bool is_call = event->kind == EVENT_ENTER || event->kind == EVENT_EXIT;
    return (!trace->options.depth || depth + is_call <= trace->options.depth ||
            event_is_crash(trace->stream->catalog, event)) &&
           context_is_among(context, trace->options.pids, trace->options.tids);
}

static void print_line(void *data, const struct event *event, size_t depth)
{
    struct trace *trace = data;
    (trace->options.json ? lines_add_json : lines_add_text)(&trace->lines, event, depth);
}

static void print_event(void *data, const struct event *event, size_t depth)
{
    struct trace *trace = data;
    if (trace->options.last)
        tail_add(&trace->tail, event, depth);
    else
        print_line(trace, event, depth);
}

static void print_text_of_tail(void *data, const struct event *event, size_t depth)
{
    struct trace *trace = data;
    uint32_t first = catalog_context(trace->stream->catalog, event->context)->first;
    uint64_t open = map_get(&trace->open_in_tail, first);
    if (event->kind == EVENT_EXIT && !open)
        return lines_add_lone_exit(&trace->lines, event, depth);
    if (event->kind == EVENT_ENTER || event->kind == EVENT_EXIT)
        map_put(&trace->open_in_tail, first, event->kind == EVENT_ENTER ? open + 1 : open - 1);
    lines_add_text(&trace->lines, event, depth);
}

static void print_tail(struct trace *trace)
{
    const struct tail *tail = &trace->tail;
    if (!trace->options.json && tail->left_out) {
        SCOPED_FREE char *crashes =
            text_format(", with %s crash%s", units_count(tail->crashes_left_out).text,
                        tail->crashes_left_out == 1 ? "" : "es");
        printer_line(&trace->printer, STYLE_FAINT, "# %s event%s left out%s",
                     units_count(tail->left_out).text, plural(tail->left_out),
                     tail->crashes_left_out ? crashes : "");
    }
    trace->lines.has_calls = tail->has_calls;
    tail_finish(&trace->tail, trace->options.json ? print_line : print_text_of_tail, trace);
    map_free(&trace->open_in_tail);
}

/* Most calls are such, and need not wait to be left out. `event` is followed by another. */
static bool is_short_leaf(const struct trace *trace, const struct event *event)
{
    return event[0].kind == EVENT_ENTER && event[1].kind == EVENT_EXIT &&
           event[0].context == event[1].context && event[1].value < trace->options.min_duration_ns;
}

static void add_batch(struct trace *trace, const struct batch *batch)
{
    if (batch->lost && !trace->options.json && !trace->options.last) {
        lines_release(&trace->lines, UINT64_MAX);
        printer_line(&trace->printer, STYLE_BAD, "# %s event%s lost", units_count(batch->lost).text,
                     plural(batch->lost));
    }
    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];
        if (i + 1 < batch->event_count && is_short_leaf(trace, event)) {
            i++;
            continue;
        }
        size_t depth = follow_depth(trace, event);
        if (!is_wanted(trace, event, depth))
            continue;
        if (trace->options.min_duration_ns)
            slow_calls_add(&trace->slow_calls, event, depth);
        else
            print_event(trace, event, depth);
    }
    slow_calls_advance(&trace->slow_calls, batch->last ? trace->stream->end_ns : batch->watermark);
    if (trace->stream->live)
        lines_release(&trace->lines, batch->watermark - MIN(batch->watermark, LINES_HOLD_NS));
}

static struct sonde_error *print_stream(struct trace *trace)
{
    struct sonde_stream *stream = trace->stream;
    for (struct batch batch = {0}; !batch.last;) {
        TRY(stream_read(stream, &batch));
        if (trace->printer.write_errno && !stream->live)
            return NULL;
        /* A run is read to its end even so, for its command's exit status. */
        if (trace->printer.write_errno)
            sonde_stream_stop(stream);
        else
            add_batch(trace, &batch);
        if (stream->live || !batch.event_count)
            sonde_error_free(printer_flush(&trace->printer));
    }
    return NULL;
}

static void print_ending(struct trace *trace)
{
    struct sonde_stream *stream = trace->stream;
    if (trace->options.json) {
        open_summary_as_json(&trace->printer.text, stream);
        if (trace->options.last)
            json_unsigned(&trace->printer.text, "left_out", trace->tail.left_out);
        json_close_line(&trace->printer.text);
        return;
    }
    SCOPED_FREE span_counts_vector spans = span_counts_list(stream->catalog);
    VECTOR_EACH (counts, &spans) {
        SCOPED_FREE char *text = span_counts_describe(counts);
        if (text)
            catalog_warn(stream->catalog, "span %s", text);
    }
    uint32_t skipped = catalog_skipped_end(stream->catalog) - 1;
    if (skipped)
        catalog_warn(stream->catalog, "%s point%s skipped; `sonde %s` says why",
                     units_count(skipped).text, skipped == 1 ? " was" : "s were",
                     stream->live ? "stat" : "report");
    if (stream->lost)
        catalog_warn(stream->catalog, "%s event%s lost", units_count(stream->lost).text,
                     stream->lost == 1 ? " was" : "s were");
}

struct sonde_error *sonde_trace(struct sonde_stream *stream,
                                const struct sonde_trace_options *options, FILE *file)
{
    struct trace trace = {.stream = stream, .printer = printer_on(file)};
    TRY(SIZED_COPY(&trace.options, options));
    trace.printer.keeps_names_whole = stream->keeps_names_whole;
    trace.lines = (struct lines){.printer = &trace.printer,
                                 .catalog = stream->catalog,
                                 .nanoseconds = trace.options.nanoseconds};
    trace.slow_calls = (struct slow_calls){.catalog = stream->catalog,
                                           .least_ns = trace.options.min_duration_ns,
                                           .pass = print_event,
                                           .data = &trace};
    trace.tail = (struct tail){.catalog = stream->catalog, .most = trace.options.last};
    struct sonde_error *error = print_stream(&trace);
    slow_calls_finish(&trace.slow_calls);
    if (trace.options.last)
        print_tail(&trace);
    lines_release(&trace.lines, UINT64_MAX);
    if (!error && !trace.printer.write_errno)
        print_ending(&trace);

    lines_free(&trace.lines);
    VECTOR_FREE(&trace.depths);
    map_free(&trace.calling_contexts);
    return error_first(error, printer_finish(&trace.printer));
}
