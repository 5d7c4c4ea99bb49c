/* Reading the counters of every block, and freeing the slabs that nobody has any more. */
#ifndef ENGINE_READER_COUNTERS_H
#define ENGINE_READER_COUNTERS_H

#include "engine/memory/lane.h"
#include "stream/event.h"

/* All zero is an empty one. */
struct harvest {
    VECTOR(struct slab *) slabs;
    VECTOR(struct total) totals;
    uint64_t lost;

    /* How far the pass in progress has come. */
    bool under_way;
    bool is_full_pass; /* over live slabs too */
    bool slab_is_done_for;
    size_t slab;
    uint32_t block;
    uint32_t counter;
};

/* What the slab's blocks have counted so far is never reported. */
void counters_forget(struct slab *slab);
/* What the block counts from now on is never reported. */
void counters_freeze(struct block *block);

void harvest_begin(struct harvest *harvest, bool is_full_pass);

/* Replaces `totals` with the next part of the pass, and adds to `lost`. */
void harvest_continue(struct harvest *harvest, const struct handover *handover,
                      const struct catalog *catalog);

/* Whether some slab waits to be read for the last time. */
bool harvest_has_leftovers(const struct harvest *harvest);
void harvest_free(struct harvest *harvest);

#endif
