/*
 * A stretch of time from another stream, in which calls still nest: those open at its start get
 * an enter there, and those open at its end an exit.
 */
#ifndef STREAM_WINDOW_H
#define STREAM_WINDOW_H

#include "stream/stream.h"

/*
 * The times are as in sonde_reading_options. Without either, the result is `whole` itself. It
 * borrows `whole` and shares its catalog, so it ends with window_close, not sonde_stream_close.
 */
struct sonde_stream *window_open(struct sonde_stream *whole, uint64_t from_ns, uint64_t until_ns);
void window_close(struct sonde_stream *window, const struct sonde_stream *whole);

#endif
