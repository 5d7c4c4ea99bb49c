/* A source of one's own: alone as a stream, or beside others through sonde_run_options.source. */
#ifndef SONDE_SOURCE_H
#define SONDE_SOURCE_H

#include <sonde/event.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sonde_sink;

struct sonde_source {
    size_t size; /* set to sizeof(struct sonde_source) */
    /*
     * Called again and again by whatever reads the stream. It adds some events, or none, and sets
     * `*ended` after the last. In a run it must not wait, and must add all that has happened.
     */
    struct sonde_error *(*read)(void *data, struct sonde_sink *sink, bool *ended);
    void *data;
};

/*
 * Copies an event. A time of 0 is now, and a pid or tid of 0 is the caller's. An event that comes
 * too late for its time is moved to the earliest one left, and the stream warns of it.
 *
 * An exit takes its name, its place and the names of its fields from its enter, and needs no
 * duration. Calls that are open at the end are ended there.
 */
SONDE_API struct sonde_error *sonde_sink_add(struct sonde_sink *sink,
                                             const struct sonde_event *event);

/* A stream of this source's events alone, from the first, which it waits for, to the last. */
SONDE_API struct sonde_error *sonde_source_open(const struct sonde_source *source,
                                                struct sonde_stream **out);

#ifdef __cplusplus
}
#endif

#endif
