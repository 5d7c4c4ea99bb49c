/* Decides how each event is to be had, given what the consumer wants and what the kernel allows. */
#ifndef SOURCE_KERNEL_COLLECT_PLAN_H
#define SOURCE_KERNEL_COLLECT_PLAN_H

#include "source/kernel/collect/subscription.h"

struct event_plan {
    const struct run_setup *setup;
    struct event_list events;
    VECTOR(struct subscription *) subscriptions;
    struct subscription *side_band; /* NULL if everything is counted */
    bool stacks;
    bool needs_mappings;
    bool lacks_wait_stacks; /* they are wanted, and the kernel keeps them from this user */
    bool has_graph;         /* the function graph tracer gives records too */
    bool beside_probes;     /* our code runs in the target, and its doings must be left out */
};

/* For a run that names no source. */
struct sonde_error *event_plan_add_default_events(struct event_plan *plan);

/* Gives each event its point in the catalog, and a subscription unless it is refused. */
void event_plan_subscribe(struct event_plan *plan);

size_t event_plan_ring_size(const struct event_plan *plan, size_t cpu_count);
/* A ring must hold several samples, so a small one limits how much of a stack each may copy. */
void event_plan_fit_rings(struct event_plan *plan, size_t ring_size);

void event_plan_free(struct event_plan *plan);

#endif
