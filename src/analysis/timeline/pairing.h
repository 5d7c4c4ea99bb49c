/* Joins the events that begin and end a system call, or a time off the CPU, into one span. */
#ifndef ANALYSIS_TIMELINE_PAIRING_H
#define ANALYSIS_TIMELINE_PAIRING_H

#include "analysis/timeline/threads.h"
#include "stream/event.h"

/* What a thread's rows hold, from the top. viewer/src/model/shape.js has the same numbers. */
enum lane {
    LANE_OFF_CPU,
    LANE_SYSTEM_CALLS,
    LANE_MARKS,
    LANE_CALLS,
    LANE_SAMPLES,
    LANE_COUNT
};

#define OFF_CPU_NAME "[off CPU]"

struct pair {
    enum lane lane;
    const char *name;
    const struct event *begin;
    const struct event *end; /* NULL for an event that stays alone; each lane is in time order */
};

typedef void pair_visitor(void *data, const struct pair *pair);

/* Set the first three members; the rest start as zero. */
struct pairing {
    const struct catalog *catalog;
    pair_visitor *visit;
    void *data;

    VECTOR(struct pair_half) halves; /* by type */
    VECTOR(struct waiting_event) waiting;
    struct threads threads;
};

/* Takes an EVENT_POINT. Each is visited once, but one that may begin a span only later. */
void pairing_add(struct pairing *pairing, const struct event *event);

/* Visits the events that still wait. */
void pairing_finish(struct pairing *pairing);
void pairing_free(struct pairing *pairing);

#endif
