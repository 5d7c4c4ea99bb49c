/* Printing a stream's events in time order. */
#ifndef SONDE_TRACE_H
#define SONDE_TRACE_H

#include <sonde/stream.h>
#include <stdio.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zero is the default of every member. */
struct sonde_trace_options {
    size_t size;       /* set to sizeof(struct sonde_trace_options) */
    const pid_t *pids; /* only these processes; ended by 0 */
    const pid_t *tids;
    uint64_t depth;           /* only this many levels of calls */
    uint64_t min_duration_ns; /* only calls that take at least this long */
    bool nanoseconds;         /* in the times of the text, rather than microseconds */
    bool json;
    uint64_t last; /* only this many events, once the stream has ended */
};

/* Reads the stream to its end. If the file can take no more, it stops the stream first. */
SONDE_API struct sonde_error *sonde_trace(struct sonde_stream *stream,
                                          const struct sonde_trace_options *options, FILE *file);

#ifdef __cplusplus
}
#endif

#endif
