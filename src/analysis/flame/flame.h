/*
 * A tree of paths with a count and a value at each, as a flame graph shows them. Unlike the call
 * graph of a report, it keeps recursion as it happened.
 */
#ifndef ANALYSIS_FLAME_FLAME_H
#define ANALYSIS_FLAME_FLAME_H

#include "analysis/flame/place_table.h"

/* What is deeper goes beside the deepest node, not under it. */
#define FLAME_MOST_DEPTH 2048

struct weight {
    uint64_t count;
    uint64_t value;
};

static inline void weight_add(struct weight *sum, struct weight more)
{
    sum->count += more.count;
    sum->value += more.value;
}

struct flame_node {
    uint32_t parent; /* comes before it; node 0 is the root */
    uint32_t place;
    uint32_t depth;
    bool pinned; /* the next pruning keeps it */
    struct weight own;
    struct weight baseline; /* in the older side of a comparison */
};

struct flame {
    VECTOR(struct flame_node) nodes;
    struct map children;
    bool too_deep;
    bool pruned;
};

void flame_init(struct flame *flame);
void flame_free(struct flame *flame);

uint32_t flame_add_child(struct flame *flame, uint32_t parent, uint32_t place);

static inline uint32_t flame_child(struct flame *flame, uint32_t parent, uint32_t place)
{
    uint32_t child = (uint32_t)map_get(&flame->children, (uint64_t)parent << 32 | place);
    return LIKELY(child) ? child : flame_add_child(flame, parent, place);
}

/* Each node's weight with that of all below it. The caller frees it. */
struct weight *flame_totals(const struct flame *flame);

/*
 * For each node, the nearest one at or above it that is pinned or holds at least `share` of the
 * whole. The caller frees it.
 */
uint32_t *flame_heavy_ancestors(const struct flame *flame, double share);

/*
 * Shortens the lightest paths to ANCESTOR, PLACE_RARE, LEAF until at most `most_nodes` remain, so
 * that every place keeps its own weight. Returns the new id of each node; the caller frees it.
 */
uint32_t *flame_prune(struct flame *flame, size_t most_nodes);

#endif
