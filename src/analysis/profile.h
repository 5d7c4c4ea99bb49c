/*
 * Events weighed by their stacks: samples by their period, time off the CPU by its length, and
 * any other event that has a stack as 1. Allocations have an analysis of their own.
 */
#ifndef ANALYSIS_PROFILE_H
#define ANALYSIS_PROFILE_H

#include "analysis/call_graph.h"
#include "analysis/functions.h"
#include "stream/waits.h"

struct profile_stack {
    uint32_t point;
    uint32_t stack;
    uint64_t count;
    uint64_t weight;
    struct cut_counts cut; /* of waits */
};

/* What a function weighs. Its index is the function's number, which is its label in a call graph.
 */
struct profile_function {
    uint64_t self; /* with that of the code that is inlined into it */
    uint64_t self_count;
    uint64_t inclusive;
    uint64_t inclusive_count;
    size_t last_stack;
};

struct profile {
    bool with_allocations; /* which otherwise are left to the heap's accounting */
    uint64_t least_ns;     /* shorter calls and waits are left out */
    const struct catalog *catalog;
    VECTOR(struct profile_stack) stacks;
    struct function_table functions;
    VECTOR(struct profile_function) weights; /* of the type that was weighed last */

    struct map stack_index;
    struct open_calls open; /* only with `least_ns` */
};

struct profile *profile_new(const struct catalog *catalog);
void profile_free(struct profile *profile);

void profile_add_events(struct profile *profile, const struct event *events, size_t count);

/* Takes those off the CPU. */
void profile_add_waits(struct profile *profile, const struct wait *waits, size_t count);

/* Sets the weights of the functions from the events of one type, and returns the whole weight. */
uint64_t profile_weigh(struct profile *profile, uint32_t type);

/* The caller frees it. Inlined functions have nodes of their own. */
struct call_graph *profile_graph(struct profile *profile, uint32_t type, enum graph_shape shape);

bool type_weighs_time(const struct event_type *type);

/* If not, the time that profile_add_events takes can be saved. */
bool catalog_may_have_profile(const struct catalog *catalog);

#endif
