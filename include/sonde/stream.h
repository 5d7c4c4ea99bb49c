/* A stream of events in time order, from a run or a recording. Every consumer takes one. */
#ifndef SONDE_STREAM_H
#define SONDE_STREAM_H

#include <sonde/error.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sonde_stream;

/* Which frames a stack has, where a program is written for an interpreter or a JIT. */
enum sonde_frames {
    SONDE_FRAMES_ALL,    /* the language's among the native ones */
    SONDE_FRAMES_FOLDED, /* the same without the interpreter's own */
    SONDE_FRAMES_NATIVE,
};

/* Final once the stream has ended. */
struct sonde_summary {
    size_t size; /* set to sizeof(struct sonde_summary) */
    uint64_t points;
    uint64_t armed;
    uint64_t skipped;
    uint64_t events;
    uint64_t lost;
    uint64_t start_ns; /* CLOCK_MONOTONIC */
    uint64_t end_ns;
    int exit_status; /* of the command, as a shell gives it; 0 without one */
    bool complete;
    uint64_t undecided; /* hits whose condition needed a value that was unavailable */
    /* Warnings which say that something asked for matched nothing, or was left out. */
    uint64_t omissions;
    uint64_t unmatched_ends;   /* ENDs of spans that found no open START */
    uint64_t unfinished_spans; /* STARTs that no END closed */
    /* Processes that a signal killed. Unless `crash` was asked for, they are not among `events`. */
    uint64_t crashes;
};

SONDE_API void sonde_stream_summary(const struct sonde_stream *stream, struct sonde_summary *out);

/* The warnings so far, by index; NULL past the last. Owned by the stream. */
SONDE_API const char *sonde_stream_warning(const struct sonde_stream *stream, size_t index);

/* An ordinary user gets this one for nearly every profile, so it may not be worth repeating. */
#define SONDE_WARNING_OF_KERNEL_SHARE                                    \
    "the kernel's own share is left out: it needs root, CAP_PERFMON or " \
    "kernel.perf_event_paranoid=1"

/* As text, consumers shorten long lists of template arguments in names, unless this is called. */
SONDE_API void sonde_stream_keep_names_whole(struct sonde_stream *stream);

/* Asks a run to end; what has happened is still delivered. Safe in a signal handler. */
SONDE_API void sonde_stream_stop(struct sonde_stream *stream);

/* Ends a run that is still going, lets its target go, and frees the stream. Accepts NULL. */
SONDE_API void sonde_stream_close(struct sonde_stream *stream);

#ifdef __cplusplus
}
#endif

#endif
