/*
 * Streams that are made from another: with spans for the events that begin and end them, and with
 * only what lies inside a span or a call. Each owns the stream that it is made from.
 */
#ifndef SPANS_SPANS_H
#define SPANS_SPANS_H

#include "spec/span.h"
#include "stream/stream.h"

/* For a run, which has armed the sides. The definitions must live as long as `inner`. */
struct sonde_stream *spans_over_run(struct sonde_stream *inner,
                                    const struct span_list *definitions);

/* For a recording. It takes the definitions over, and leaves their list empty. */
struct sonde_stream *spans_over_recording(struct sonde_stream *inner,
                                          struct span_list *definitions);

/* `name` is that of a span or of a call, and may be a glob. It is copied. */
struct sonde_stream *within_over(struct sonde_stream *inner, const char *name);

#endif
