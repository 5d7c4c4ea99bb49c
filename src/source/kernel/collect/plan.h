/* Decides how each event is to be had, given what the consumer wants and what the kernel allows. */
#ifndef SOURCE_KERNEL_COLLECT_PLAN_H
#define SOURCE_KERNEL_COLLECT_PLAN_H

#include "source/kernel/collect/subscription.h"

struct plan {
    const struct run_setup *setup;
    struct event_list events;
    VECTOR(struct subscription *) subscriptions;
    struct subscription *side_band; /* NULL if everything is counted */
    bool stacks;
    bool needs_mappings;
    bool beside_probes; /* our code runs in the target, and its doings must be left out */
};

/* For a run that names no source. */
struct sonde_error *plan_add_default_events(struct plan *plan);

/* Gives each event its point in the catalog, and a subscription unless it is refused. */
void plan_subscriptions(struct plan *plan);

size_t plan_ring_size(const struct plan *plan, size_t cpu_count);
/* A ring must hold several samples, so a small one limits how much of a stack each may copy. */
void plan_fit_rings(struct plan *plan, size_t ring_size);

void plan_free(struct plan *plan);

#endif
