/*
 * Plans that are kept for the next process that starts with the same objects, as each step of a
 * build or a shell script does. A plan holds offsets, so it suits an object at any address,
 * and its stubs are kept as a template.
 */
#ifndef ENGINE_PLAN_KEPT_PLANS_H
#define ENGINE_PLAN_KEPT_PLANS_H

#include "engine/plan/round.h"

/* All zero is none. */
struct kept_plans {
    VECTOR(struct kept_plan) all;
    uint64_t code_size; /* that they cover, which is about a third of the memory that they take */
    struct map seen;    /* an enum sighting for the key of each round that has been planned */
};

typedef void round_planner(struct round *round, const void *data);

/*
 * Fills an empty round as `plan` does, which is not called if an equal round has been kept.
 * `stage` tells apart the calls in which `plan` would do different things with one image.
 */
void round_plan_or_reuse(struct round *round, struct kept_plans *kept, uint64_t stage,
                         round_planner *plan, const void *data);

void kept_plans_free(struct kept_plans *kept);

#endif
