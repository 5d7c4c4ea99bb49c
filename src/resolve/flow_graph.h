/* The inside of a flow graph. */
#ifndef RESOLVE_FLOW_GRAPH_H
#define RESOLVE_FLOW_GRAPH_H

#include "resolve/flow.h"

/* Stands between every indirect jump and all the code that nothing else leads to. */
#define FLOW_HUB 0

/* An instruction, or a row, which runs just before the instruction at its address. */
struct flow_node {
    uint64_t address;
    const struct line_row *row;   /* NULL for an instruction */
    const struct line_row *owner; /* of an instruction: the last row before it, or NULL */
    uint32_t block;               /* the first node of the straight run that it is in */
    const struct scope *frame;    /* of a row, once it has been asked for */
    uint32_t kind;                /* alike for instructions that may be copies of each other */
    uint32_t order;               /* in reverse postorder; 0 for what never runs */
    uint32_t visited[2];          /* by the walk with this number */
    bool leaves;                  /* may leave the function */
    bool calls_own;               /* a function of the same object, directly */
    bool is_call, is_jump, is_vector, is_candidate, is_chosen;
};

enum direction {
    FORWARDS,
    BACKWARDS,
};

/* The key is one node above the other. */
struct flow_edge {
    uint64_t key;
};

struct flow_graph {
    const struct debug_function *function;
    VECTOR(struct flow_node) nodes;
    uint32_t entry;
    VECTOR(struct flow_edge) edges[2]; /* by direction, sorted */
    uint32_t *first_edge[2];           /* of each node, and one more */
    uint32_t branch_count;
    bool has_tail_calls;
    uint32_t walks;
};

#define FLOW_EACH_NEIGHBOUR(neighbour, graph, direction, node)                       \
    for (uint32_t edge_ = (graph)->first_edge[direction][node], neighbour;           \
         edge_ < (graph)->first_edge[direction][(node) + 1] &&                       \
         ((neighbour) = (uint32_t)(graph)->edges[direction].items[edge_].key, true); \
         edge_++)

static inline uint32_t flow_degree(const struct flow_graph *graph, enum direction direction,
                                   uint32_t node)
{
    return graph->first_edge[direction][node + 1] - graph->first_edge[direction][node];
}

/* The node of a row, or FLOW_HUB. */
uint32_t flow_node_of_row(const struct flow_graph *graph, const struct line_row *row);

/* The first node at an address, or FLOW_HUB. */
uint32_t flow_node_at(const struct flow_graph *graph, uint64_t address);

#endif
