#include "stream/stream.h"

#include "stream/languages.h"
#include "stream/signals.h"
#include "stream/span_counts.h"

void stream_init(struct sonde_stream *stream, const struct stream_operations *operations)
{
    stream->operations = operations;
    stream->catalog = catalog_new();
    stream->view = NEW(struct language_view);
    stream->until_ns = UINT64_MAX;
}

uint64_t stream_absolute_time(const struct sonde_stream *stream, uint64_t time)
{
    uint64_t origin = stream->path ? stream->origin_ns : stream->start_ns;
    return time < origin ? origin + time : time;
}

void stream_set_range(struct sonde_stream *stream, uint64_t start_ns,
                      const struct sonde_reading_options *options)
{
    stream->path = catalog_string(stream->catalog, options->path);
    stream->origin_ns = start_ns;
    stream->is_excerpt = options->from_ns || options->until_ns;
    if (options->from_ns)
        stream->from_ns = stream_absolute_time(stream, options->from_ns);
    if (options->until_ns)
        stream->until_ns = stream_absolute_time(stream, options->until_ns);
    stream->start_ns = stream->end_ns = MAX(start_ns, stream->from_ns);
}

void stream_pass_before_range(struct sonde_stream *stream, const struct event *event)
{
    struct map *depths = &stream->inherited_depths;
    uint32_t first = catalog_context(stream->catalog, event->context)->first;
    uint64_t depth = map_get(depths, first);
    if (event->kind == EVENT_ENTER && depth < UINT64_MAX)
        map_put(depths, first, depth + 1);
    else if (event->kind == EVENT_EXIT && depth > 1)
        map_put(depths, first, depth - 1);
    else if (event->kind == EVENT_EXIT)
        map_remove(depths, first);
}

struct sonde_error *stream_read(struct sonde_stream *stream, struct batch *out)
{
    static const struct event no_events[1];
    *out = (struct batch){.last = stream->ended};
    if (!stream->ended)
        TRY(stream->operations->read(stream, out));
    if (stream->catalog->has_languages && stream->view && !stream->inner)
        language_view_apply(stream->view, stream->catalog,
                            !stream->live               ? VIEW_OF_RECORDING
                            : stream->is_being_recorded ? VIEW_FOR_RECORDER
                                                        : VIEW_OF_RUN,
                            out);
    /* C does not allow adding even 0 to a null pointer. */
    if (!out->events)
        out->events = no_events;
    if (!stream->tallies.is_confirmed)
        stream->events += out->event_count;
    for (size_t i = 0; stream->tallies.is_confirmed && i < out->event_count; i++)
        stream->events += event_weight(&out->events[i]);
    const struct catalog *catalog = stream->catalog;
    for (size_t i = 0; catalog_has_role(catalog, ROLE_CRASH) && i < out->event_count; i++) {
        stream->crashes += event_is_crash(catalog, &out->events[i]);
        stream->events -= event_is_unasked_crash(catalog, &out->events[i]);
    }
    stream->crashes += out->crash_count;
    bool has_counters = catalog_has_role(catalog, ROLE_COUNTER);
    for (size_t i = 0; i < out->total_count; i++) {
        const struct total *total = &out->totals[i];
        /* A counter's total measures something, such as cycles; it is no number of events. */
        if (!has_counters ||
            catalog_type(catalog, catalog_point(catalog, total->point)->type)->role != ROLE_COUNTER)
            stream->events += total->count;
    }
    stream->lost += out->lost;
    stream->ended = out->last;
    return NULL;
}

void sonde_stream_summary(const struct sonde_stream *stream, struct sonde_summary *out)
{
    struct sonde_summary summary = {
        .size = MIN(out->size, sizeof summary),
        .skipped = catalog_skipped_end(stream->catalog) - 1,
        .events = stream->events,
        .lost = stream->lost,
        .crashes = stream->crashes,
        .start_ns = stream->start_ns,
        .end_ns = stream->end_ns,
        .exit_status = stream->exit_status,
        .complete = !stream->incomplete,
        .undecided = catalog_number_property(stream->catalog, PROPERTY_UNDECIDED),
        .omissions = catalog_number_property(stream->catalog, PROPERTY_OMISSIONS),
    };
    SCOPED_FREE span_counts_vector spans = span_counts_list(stream->catalog);
    VECTOR_EACH (counts, &spans) {
        summary.unmatched_ends += counts->of[SPAN_UNMATCHED_ENDS];
        summary.unfinished_spans += counts->of[SPAN_NEVER_ENDED];
    }
    summary.points = stream->catalog->asked_points;
    summary.armed = summary.points - MIN(summary.skipped, summary.points);
    memcpy(out, &summary, summary.size);
}

const char *sonde_stream_warning(const struct sonde_stream *stream, size_t index)
{
    if (index >= catalog_warning_end(stream->catalog) - 1)
        return NULL;
    return *catalog_warning(stream->catalog, (uint32_t)index + 1);
}

void sonde_stream_keep_names_whole(struct sonde_stream *stream)
{
    stream->keeps_names_whole = true;
}

void sonde_stream_stop(struct sonde_stream *stream)
{
    stream->stop_requested = true;
}

void sonde_stream_close(struct sonde_stream *stream)
{
    if (!stream)
        return;
    struct catalog *catalog = stream->catalog;
    if (stream->view)
        language_view_free(stream->view);
    free(TAKE(stream->view));
    stream->operations->close(stream);
    catalog_free(catalog);
}
