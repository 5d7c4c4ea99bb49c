/*
 * Who calls whom, how often and for how long. What is called is a label: a point for real calls,
 * and a function for the stacks of a profile, whose weights then stand in for time.
 */
#ifndef ANALYSIS_CALL_GRAPH_H
#define ANALYSIS_CALL_GRAPH_H

#include "analysis/open_calls.h"
#include "stream/event.h"

/* These bound its memory. Calls beyond them are counted in `left_out`. */
#define GRAPH_MOST_NODES 1000000
#define GRAPH_MOST_DEPTH 1000

enum graph_shape {
    /* A node for each path from the root, node 0. Recursion continues at the earlier node. */
    GRAPH_TREE,
    /* A node for each pair of caller and callee. */
    GRAPH_PAIRS,
    /* A node for each label. */
    GRAPH_FLAT,
};

struct graph_node {
    uint32_t label;
    uint32_t above;     /* in a tree the parent node, in a pair the caller's label; 0 for none */
    uint32_t continues; /* the node that its calls go under: itself, unless it is a recursion */
    uint32_t depth;
    struct presence presence;
    uint64_t count;
    uint64_t total; /* of outermost calls only */
    uint64_t self;
};

struct call_graph {
    const struct catalog *catalog;
    enum graph_shape shape;
    VECTOR(struct graph_node) nodes;
    uint64_t left_out;
    uint64_t least_ns; /* as in an aggregate; a node of only such calls has a count of 0 */

    bool holds_samples; /* each counts once in a node, however often it recurses there */
    /* Node ids, hashed by `above` and `label`: a quarter of the size of a map. */
    uint32_t *slots;
    size_t slot_count;
    struct open_calls open;
};

struct call_graph *call_graph_new(const struct catalog *catalog, enum graph_shape shape);
void call_graph_free(struct call_graph *graph);

/* Takes the calls among the events. Tallies must have their callers, and cannot make a tree. */
void call_graph_add_events(struct call_graph *graph, const struct event *events, size_t count);

/* `count` samples of one stack, which is given outermost first. */
void call_graph_add_stack(struct call_graph *graph, const uint32_t *labels, size_t depth,
                          uint64_t count, uint64_t weight);

#endif
