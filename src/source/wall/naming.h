/* From a sampler's sightings to stacks in the catalog. */
#ifndef SOURCE_WALL_NAMING_H
#define SOURCE_WALL_NAMING_H

#include "source/wall/sampler.h"
#include "unwind/snapshot_stack.h"

struct sighting_namer {
    struct catalog *catalog;
    bool has_inferred; /* and so has warned */
    struct namer *namer;
    struct map processes; /* a struct live_code for each pid */
    struct snapshot_stack stack;
    struct space *space; /* of that stack; NULL if there is none */
};

void sighting_namer_init(struct sighting_namer *namer, struct catalog *catalog);
void sighting_namer_free(struct sighting_namer *namer);

/* Is to be shown every sighting, in order. For one with a snapshot, it sets `stack` and `space`. */
void sighting_namer_add(struct sighting_namer *namer, const struct sighting *sighting);

#endif
