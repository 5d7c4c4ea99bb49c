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
    uint16_t depth;
    bool pinned; /* the next pruning keeps it */
    /*
     * A report charges its own weight to its parent: that of inlined code among samples, and that
     * of a library which allocates on the program's behalf.
     */
    bool passes_on;
    struct weight own;
};

struct flame {
    VECTOR(struct flame_node) nodes;
    VECTOR(struct weight) baseline; /* by node, the older side of a comparison; it may be shorter */
    /* Node ids, hashed by parent and place: a quarter of the size of a map. */
    uint32_t *slots;
    size_t slot_count;
    bool too_deep;
    bool pruned;
};

void flame_init(struct flame *flame);
void flame_free(struct flame *flame);

uint32_t flame_add_child(struct flame *flame, uint32_t parent, uint32_t place);

/* The slot of a node, or the free one where it belongs. */
static inline uint32_t *flame_slot(const struct flame *flame, uint32_t parent, uint32_t place)
{
    for (size_t at = hash_number((uint64_t)parent << 32 | place);; at++) {
        uint32_t *slot = &flame->slots[at & (flame->slot_count - 1)];
        const struct flame_node *node = &flame->nodes.items[*slot];
        if (!*slot || (node->place == place && node->parent == parent))
            return slot;
    }
}

static inline uint32_t flame_child(struct flame *flame, uint32_t parent, uint32_t place)
{
    uint32_t child = *flame_slot(flame, parent, place);
    return LIKELY(child) ? child : flame_add_child(flame, parent, place);
}

static inline struct weight flame_baseline(const struct flame *flame, size_t node)
{
    return node < flame->baseline.count ? flame->baseline.items[node] : (struct weight){0};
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

/*
 * The paths of a flame of lines, without their weights, as a new flame of functions. Returns the
 * node there of each node here; the caller frees it.
 */
uint32_t *flame_join_lines(const struct flame *flame, const struct place_table *places,
                           struct flame *out);

/*
 * Recursion counts a weight once, as analysis/call_graph.h does: in a function's total only at the
 * outermost node of that function, and between a caller and a callee only at the outermost node of
 * that pair.
 */
enum {
    OUTERMOST_OF_PLACE = 1 << 0,
    OUTERMOST_OF_PAIR = 1 << 1,
};

/*
 * Those bits, for each node; the caller frees them. `keys` is NULL, or says for each node what it
 * has in common with those that count as the same place.
 */
uint8_t *flame_mark_outermost(const struct flame *flame, const uint64_t *keys);

#endif
