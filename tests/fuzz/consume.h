/* Hands a file to a consumer, since what a reader lets through must not hurt those either. */
#ifndef TESTS_FUZZ_CONSUME_H
#define TESTS_FUZZ_CONSUME_H

#include "fuzz.h"

#include <sonde/sonde.h>
#include <sys/mman.h>

static struct sonde_error *report(struct sonde_stream *stream, unsigned choice)
{
    static const char *const fields[] = {"stack", "tid", "comm", "line", "object", "n", NULL};
    struct sonde_report_options options = {
        .size = sizeof options,
        .view = choice % 4,
        .json = choice & 4,
        .by = choice & 8 ? fields : NULL,
        .all = choice & 32,
        .histogram = choice & 16 ? "duration" : NULL,
    };
    TRY(sonde_report_check(&options));
    return sonde_report(stream, &options, stdout);
}

static struct sonde_error *trace(struct sonde_stream *stream, unsigned choice)
{
    struct sonde_trace_options options = {
        .size = sizeof options,
        .json = choice & 1,
        .depth = choice & 2,
        .min_duration_ns = choice & 4 ? 100 : 0,
    };
    return sonde_trace(stream, &options, stdout);
}

static struct sonde_error *export(struct sonde_stream *stream, unsigned choice)
{
    static const char *const formats[] = {"perfetto", "chrome",    "pprof",
                                          "folded",   "callgrind", "lcov"};
    struct sonde_export_options options = {
        .size = sizeof options,
        .format = formats[choice % COUNT_OF(formats)],
    };
    return sonde_export(stream, &options);
}

static struct sonde_error *view(struct sonde_stream *stream, unsigned choice)
{
    struct sonde_view_options options = {
        .size = sizeof options,
        .detail = choice & 1 ? 10 : 0,
        .no_source = true,
    };
    return sonde_view(stream, &options);
}

/* The last byte also chooses the consumer and its options. */
static void consume(const uint8_t *data, size_t size)
{
    static struct sonde_error *(*const consumers[])(struct sonde_stream *, unsigned) = {
        report,
        trace,
        export,
        view,
    };
    SCOPED_FD int fd = memfd_create("input", 0);
    if (!size || write(fd, data, size) != (ssize_t)size)
        return;
    SCOPED_FREE char *path = text_format("/proc/self/fd/%d", fd);
    struct sonde_reading_options options = {.size = sizeof options, .path = path};
    struct sonde_stream *stream = NULL;
    if (refused(sonde_recording_open(&options, &stream)))
        return;
    unsigned choice = data[size - 1];
    (void)refused(consumers[choice % COUNT_OF(consumers)](stream, choice / COUNT_OF(consumers)));
    sonde_stream_close(stream);
}

#endif
