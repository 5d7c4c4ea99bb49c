/* The events of -e signals, -e processes and crashes, and what consumers keep of a crash. */
#ifndef STREAM_SIGNALS_H
#define STREAM_SIGNALS_H

#include "stream/catalog.h"
#include "stream/event.h"
#include "stream/value.h"

#define CRASH_EVENT "crash"
#define SIGNALS_EVENT "signals"
#define PROCESSES_EVENT "processes"

/* The fields of ROLE_SIGNAL and ROLE_CRASH. Any but the first may be absent. */
enum signal_field {
    SIGNAL_FIELD_SIGNAL,
    SIGNAL_FIELD_CODE,
    SIGNAL_FIELD_ADDR,
    SIGNAL_FIELD_SENDER,
    SIGNAL_FIELD_FRAMES, /* how deep the stack was, if its middle is left out */
    SIGNAL_FIELD_COUNT,
};

/* Appends a signal's name and number as one value. */
void signal_write(struct buffer *payload, int signal);

/* Whether a program gets this signal for a mistake of its own, rather than being told to end. */
bool signal_means_bug(int signal);

static inline bool event_is_crash(const struct catalog *catalog, const struct event *event)
{
    return catalog_type(catalog, catalog_point(catalog, event->point)->type)->role == ROLE_CRASH;
}

/* One that no -e asked for is shown beside the results, and is no part of any count. */
static inline bool event_is_unasked_crash(const struct catalog *catalog, const struct event *event)
{
    return event_is_crash(catalog, event) && catalog_point(catalog, event->point)->implicit;
}

/* Whether its calls are those of -e processes. */
bool point_is_program(const struct catalog *catalog, uint32_t point);

/* signal_means_bug, for the signal of a crash. */
bool crash_is_bug(const struct event *crash);

/* Appends "app (process 12) was killed by SIGSEGV at address 0x8, in parse (parse.c:40)". */
void crash_describe(struct buffer *out, const struct catalog *catalog, const struct event *crash);

/* For an output that has no place for crashes: makes a warning of one that was a bug. */
void crash_warn(struct catalog *catalog, const struct event *crash);

#endif
