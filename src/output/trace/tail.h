/* For --last: keeps the latest events, and counts the others. */
#ifndef OUTPUT_TRACE_TAIL_H
#define OUTPUT_TRACE_TAIL_H

#include "stream/catalog.h"
#include "stream/event.h"

struct kept_event {
    struct event event;
    struct buffer payload;
    size_t depth;
};

/* Start with the first two members, and the rest zero. */
struct tail {
    const struct catalog *catalog;
    uint64_t most;

    VECTOR(struct kept_event) events; /* a ring, once it has `most` */
    size_t oldest;
    uint64_t left_out, crashes_left_out;
    bool has_calls;
    uint64_t unfinished_in_a_row;
};

void tail_add(struct tail *tail, const struct event *event, size_t depth);

/* Passes on the events in their order, and frees them. The counts stay. */
void tail_finish(struct tail *tail,
                 void (*pass)(void *data, const struct event *event, size_t depth), void *data);

#endif
