/*
 * The kernel's function graph tracer, borrowed for one run. Where the kernel allows it, that is in
 * a tracefs instance of our own. Elsewhere it is in the top one, which all tools share, and is
 * taken only if nobody uses it. A closer puts everything back, also if sonde is killed.
 */
#ifndef SOURCE_KERNEL_GRAPH_TRACER_H
#define SOURCE_KERNEL_GRAPH_TRACER_H

#include "source/kernel/collect/target.h"

struct tracer {
    const char *root; /* of tracefs */
    char *folder;     /* the root, or our instance in it; NULL if there is no tracer */
    int closer;
};

/* Fills a tracer that must be given back even after a failure. It records nothing yet. */
struct sonde_error *tracer_borrow(struct tracer *tracer, bool may_have_instances);

/* Replaces the text of one of its files. */
struct sonde_error *tracer_set(const struct tracer *tracer, const char *file, const char *text);

/* Limits it to the target's tasks or CPUs. */
struct sonde_error *tracer_follow(const struct tracer *tracer, struct target *target);

/* Its files must be closed by now. Returns when all is as it was. */
void tracer_give_back(struct tracer *tracer);

#endif
