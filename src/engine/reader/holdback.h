/*
 * A %call whose condition needs its result or its duration is known to count only when it ends.
 * Its enter, and all the events after it, wait here until then, so that they stay in time order.
 */
#ifndef ENGINE_READER_HOLDBACK_H
#define ENGINE_READER_HOLDBACK_H

#include "stream/catalog.h"
#include "stream/event.h"

/* All zero is an empty one. */
struct holdback {
    VECTOR(struct event) events; /* their payloads are offsets; a withdrawn one has no point */
    struct buffer payloads;
    size_t first;         /* the earliest event that has not been let out */
    uint64_t forgotten;   /* how many came before the vector's first */
    struct map undecided; /* from a ticket to its enter's number, plus one */
    VECTOR(struct event) out;
};

/* Marks an enter as undecided, or its exit with the decision. They share a ticket that is not 0. */
void holdback_mark(struct event *event, uint32_t ticket, bool holds);

/* Replaces the batch's events with those that need wait no longer, and lowers its watermark. */
void holdback_pass(struct holdback *holdback, struct catalog *catalog, struct batch *batch);
void holdback_free(struct holdback *holdback);

#endif
