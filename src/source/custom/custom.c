/* A program's own source, as one of a run's sources and as a stream by itself. */
#include "source/custom/custom.h"

#include "base/clock.h"
#include "source/custom/sink.h"
#include "stream/stream.h"

/* A source can learn of an event a little after its time, without being late. */
#define GRACE_NS (50 * NS_PER_MS)

struct custom_source {
    struct source source;
    struct sonde_sink *sink;
    bool stopped;
};

static struct sonde_error *source_attach(struct source *source)
{
    (void)source;
    return NULL;
}

static struct sonde_error *source_read(struct source *source, struct batch *out)
{
    struct custom_source *custom = CONTAINER_OF(source, struct custom_source, source);
    uint64_t now = clock_now();
    return sink_read(custom->sink, custom->stopped ? now : now - GRACE_NS, custom->stopped, out);
}

static void source_stop(struct source *source)
{
    CONTAINER_OF(source, struct custom_source, source)->stopped = true;
}

static void source_destroy(struct source *source)
{
    struct custom_source *custom = CONTAINER_OF(source, struct custom_source, source);
    sink_free(custom->sink);
    free(custom);
}

struct sonde_error *custom_source_new(const struct run_setup *setup, struct source **out)
{
    static const struct source_operations operations = {
        .attach = source_attach,
        .read = source_read,
        .stop = source_stop,
        .destroy = source_destroy,
    };
    if (!setup->options.source)
        return NULL;
    struct sonde_sink *sink = NULL;
    TRY(sink_new(setup->options.source, setup->catalog, &sink));
    struct custom_source *custom = NEW(struct custom_source);
    custom->source = (struct source){.operations = &operations, .blind_to_target = true};
    custom->sink = sink;
    *out = &custom->source;
    return NULL;
}

struct custom_stream {
    struct sonde_stream stream;
    struct sonde_sink *sink;
    struct batch first; /* read at the start, to learn the time; not yet given */
    bool first_given;
};

/* Reads until there is something to give, so that consumers do not spin. */
static struct sonde_error *read_something(struct custom_stream *custom, struct batch *out)
{
    for (;;) {
        TRY(sink_read(custom->sink, 0, custom->stream.stop_requested, out));
        if (out->event_count || out->total_count || out->last)
            break;
        clock_sleep(NS_PER_MS);
    }
    if (!custom->stream.start_ns && out->event_count)
        custom->stream.start_ns = out->events[0].time;
    custom->stream.end_ns = out->watermark;
    return NULL;
}

static struct sonde_error *stream_read_next(struct sonde_stream *stream, struct batch *out)
{
    struct custom_stream *custom = CONTAINER_OF(stream, struct custom_stream, stream);
    if (custom->first_given)
        return read_something(custom, out);
    custom->first_given = true;
    *out = custom->first;
    return NULL;
}

static void stream_close(struct sonde_stream *stream)
{
    struct custom_stream *custom = CONTAINER_OF(stream, struct custom_stream, stream);
    sink_free(custom->sink);
    free(custom);
}

struct sonde_error *sonde_source_open(const struct sonde_source *source, struct sonde_stream **out)
{
    static const struct stream_operations operations = {.read = stream_read_next,
                                                        .close = stream_close};
    struct custom_stream *custom = NEW(struct custom_stream);
    stream_init(&custom->stream, &operations);
    struct sonde_error *error = sink_new(source, custom->stream.catalog, &custom->sink);
    if (!error)
        error = read_something(custom, &custom->first);
    if (error) {
        sonde_stream_close(&custom->stream);
        return error;
    }
    *out = &custom->stream;
    return NULL;
}
