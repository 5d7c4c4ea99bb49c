/*
 * Events weighed by their stacks: samples by their period, time off the CPU by its length, and
 * any other event that has a stack as 1. Allocations have an analysis of their own.
 */
#ifndef ANALYSIS_PROFILE_H
#define ANALYSIS_PROFILE_H

#include "analysis/call_graph.h"

struct profile_stack {
    uint32_t point;
    uint32_t stack;
    uint64_t count;
    uint64_t weight;
};

/* What the frames of one function have in common. Its index is its label in a call graph. */
struct profile_function {
    uint32_t frame; /* any one of them; 0 if it is known by its point instead */
    uint32_t point;
    bool inlined;
    const char *home; /* see frame_home */

    /* Of the type that was weighed last. */
    uint64_t self;
    uint64_t self_count;
    uint64_t inclusive;
    uint64_t inclusive_count;
    size_t last_stack;
};

struct departure {
    uint64_t time;
    uint32_t point; /* 0 while the thread is on a CPU */
    uint32_t stack;
};

struct profile {
    bool with_allocations; /* which otherwise are left to the heap's accounting */
    const struct catalog *catalog;
    VECTOR(struct profile_stack) stacks;
    VECTOR(struct profile_function) functions;

    struct map stack_index, function_index, frame_functions, thread_index;
    VECTOR(struct departure) departures;
    VECTOR(uint32_t) path;
};

struct profile *profile_new(const struct catalog *catalog);
void profile_free(struct profile *profile);

void profile_add_events(struct profile *profile, const struct event *events, size_t count);

/* Sets the weights of the functions from the events of one type, and returns the whole weight. */
uint64_t profile_weigh(struct profile *profile, uint32_t type);

/* The caller frees it. Inlined functions have nodes of their own. */
struct call_graph *profile_graph(struct profile *profile, uint32_t type, enum graph_shape shape);

uint32_t profile_function_of_point(struct profile *profile, uint32_t point);

/* Borrowed until `scratch` is used again. */
const char *profile_function_name(const struct profile *profile, uint32_t function,
                                  struct buffer *scratch);
uint32_t profile_function_object(const struct profile *profile, uint32_t function);

bool type_weighs_time(const struct event_type *type);

/* If not, the time that profile_add_events takes can be saved. */
bool catalog_may_have_profile(const struct catalog *catalog);

#endif
