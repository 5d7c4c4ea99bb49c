/*
 * Leaves out the calls that are shorter than a limit. An enter waits until its call is known to be
 * long enough, and later events wait behind it, so that the order of time holds.
 */
#ifndef OUTPUT_TRACE_SLOW_CALLS_H
#define OUTPUT_TRACE_SLOW_CALLS_H

#include "stream/catalog.h"
#include "stream/event.h"

struct waiting_event;

/* Start with the first four members, and the rest zero. */
struct slow_calls {
    const struct catalog *catalog;
    uint64_t least_ns;
    void (*pass)(void *data, const struct event *event, size_t depth);
    void *data;

    struct waiting_event *oldest, *newest, *spare;
    VECTOR(struct waiting_event *) innermost; /* by a context's `first`: its last waiting enter */
};

void slow_calls_add(struct slow_calls *calls, const struct event *event, size_t depth);

/* No event before `time` will come. */
void slow_calls_advance(struct slow_calls *calls, uint64_t time);

/* Passes on all but the calls that never proved long enough, and frees the rest. */
void slow_calls_finish(struct slow_calls *calls);

#endif
