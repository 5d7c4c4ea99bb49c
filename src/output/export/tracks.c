#include "output/export/tracks.h"

#include "analysis/heap/heaps.h"
#include "analysis/threads.h"
#include "stream/names.h"

struct tracks {
    struct track_writer *writer;
    struct catalog *catalog;
    struct threads threads;
    VECTOR(const char *) thread_names; /* as last written */
    VECTOR(const char *) point_names;
    struct map running_totals; /* by point, plus one */
    struct heaps heaps;
    uint64_t live_amounts[RESOURCE_COUNT]; /* as last written */
    struct buffer scratch;
};

/* A call goes by its function's name, unless its probe was given one. */
static const char *name_of(struct tracks *tracks, uint32_t point)
{
    VECTOR_EXTEND(&tracks->point_names, (size_t)point + 1);
    const char **name = &tracks->point_names.items[point];
    if (LIKELY(*name))
        return *name;
    struct catalog *catalog = tracks->catalog;
    *name = catalog_string(catalog, point_shown_name(catalog, point, &tracks->scratch));
    return *name;
}

static void describe_thread(struct tracks *tracks, uint32_t thread)
{
    const struct context *context = thread_context(&tracks->threads, tracks->catalog, thread);
    VECTOR_EXTEND(&tracks->thread_names, (size_t)thread + 1);
    tracks->thread_names.items[thread] = context->comm;
    /* A thread may be known only by its spans. */
    struct context own = {context->pid, context->tid,
                          context_holds_spans(context) ? 0 : context->fiber, context->first,
                          context->comm};
    tracks->writer->thread(tracks->writer, thread, &own);
}

static void take_step(struct tracks *tracks, struct step step)
{
    step.thread = thread_of(&tracks->threads, tracks->catalog, step.event->context);
    if (UNLIKELY(step.thread >= tracks->thread_names.count))
        describe_thread(tracks, step.thread);
    step.name =
        step.name ? catalog_string(tracks->catalog, step.name) : name_of(tracks, step.event->point);
    tracks->writer->step(tracks->writer, &step);
}

static void take_wait(struct tracks *tracks, const struct wait *wait)
{
    take_step(tracks, (struct step){wait->name ? STEP_SPAN : STEP_INSTANT, lane_of_wait(wait),
                                    .name = wait->name, .event = &wait->begin,
                                    .end = wait->name ? &wait->end : NULL});
}

static void take_point(struct tracks *tracks, const struct event *event)
{
    const struct catalog *catalog = tracks->catalog;
    if (!type_is_half_of_wait(catalog_type(catalog, catalog_point(catalog, event->point)->type)))
        take_step(tracks, (struct step){STEP_INSTANT, LANE_MARKS, .event = event});
    static const char *const names[] = {"heap bytes", "open descriptors", "mapped bytes"};
    const struct heap *heap = heaps_add(&tracks->heaps, event);
    if (!heap || heap_live_bytes(heap) == tracks->live_amounts[heap_resource(heap)])
        return;
    tracks->live_amounts[heap_resource(heap)] = heap_live_bytes(heap);
    tracks->writer->counter(tracks->writer, names[heap_resource(heap)], event->time,
                            heap_live_bytes(heap));
}

static void take_total(struct tracks *tracks, const struct total *total, uint64_t time)
{
    uint64_t sum = MAX(map_get(&tracks->running_totals, total->point), 1) + total_scaled(total);
    map_put(&tracks->running_totals, total->point, MAX(sum, 1));
    tracks->writer->counter(tracks->writer, name_of(tracks, total->point), time, sum - 1);
}

static enum lane lane_of_call(const struct catalog *catalog, const struct event *event)
{
    return context_holds_spans(catalog_context(catalog, event->context)) ? LANE_SPANS : LANE_CALLS;
}

static void take_batch(void *data, const struct batch *batch)
{
    struct tracks *tracks = data;
    heaps_begin_batch(&tracks->heaps, tracks->catalog, batch);
    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];
        if (event->kind == EVENT_POINT)
            take_point(tracks, event);
        else if (event->kind == EVENT_SAMPLE)
            take_step(tracks, (struct step){STEP_INSTANT, LANE_SAMPLES, .event = event});
        else
            take_step(tracks, (struct step){event->kind == EVENT_ENTER ? STEP_BEGIN : STEP_END,
                                            lane_of_call(tracks->catalog, event), .event = event});
    }
    for (size_t i = 0; i < batch->wait_count; i++)
        take_wait(tracks, &batch->waits[i]);
    for (size_t i = 0; i < batch->crash_count; i++)
        take_point(tracks, &batch->crashes[i]);
    for (size_t i = 0; i < batch->total_count; i++)
        take_total(tracks, &batch->totals[i], batch->watermark);
}

struct sonde_error *tracks_write(const struct export_job *job, struct track_writer *writer)
{
    struct catalog *catalog = job->stream->catalog;
    struct tracks tracks = {writer, .catalog = catalog};
    struct sonde_error *error =
        destination_consume(job->destination, job->stream, take_batch, &tracks);
    *job->notes = notes_of(job->window, &tracks.heaps);
    for (uint32_t thread = 0; thread < tracks.thread_names.count; thread++)
        if (thread_context(&tracks.threads, catalog, thread)->comm !=
            tracks.thread_names.items[thread])
            describe_thread(&tracks, thread);

    threads_free(&tracks.threads);
    VECTOR_FREE(&tracks.thread_names);
    VECTOR_FREE(&tracks.point_names);
    map_free(&tracks.running_totals);
    heaps_free(&tracks.heaps);
    buffer_free(&tracks.scratch);
    return error;
}
