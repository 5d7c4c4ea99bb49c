#include "analysis/flame/flame.h"

void flame_init(struct flame *flame)
{
    *flame = (struct flame){0};
    VECTOR_PUSH(&flame->nodes, (struct flame_node){0});
}

void flame_free(struct flame *flame)
{
    VECTOR_FREE(&flame->nodes);
    map_free(&flame->children);
}

uint32_t flame_add_child(struct flame *flame, uint32_t parent, uint32_t place)
{
    const struct flame_node *above = &flame->nodes.items[parent];
    if (above->depth == FLAME_MOST_DEPTH) {
        flame->too_deep = true;
        return flame_child(flame, above->parent, place);
    }
    uint32_t id = (uint32_t)flame->nodes.count;
    struct flame_node node = {.parent = parent, .place = place, .depth = above->depth + 1};
    VECTOR_PUSH(&flame->nodes, node);
    map_put(&flame->children, (uint64_t)parent << 32 | place, id);
    return id;
}

struct weight *flame_totals(const struct flame *flame)
{
    struct weight *totals = NEW_ARRAY(struct weight, flame->nodes.count);
    for (size_t id = flame->nodes.count; id-- > 0;) {
        weight_add(&totals[id], flame->nodes.items[id].own);
        if (id)
            weight_add(&totals[flame->nodes.items[id].parent], totals[id]);
    }
    return totals;
}

/* By value where there is any, since that is what is shown first. */
static double size_of(const struct flame_node *node, bool by_value)
{
    return by_value ? (double)node->own.value + (double)node->baseline.value
                    : (double)node->own.count + (double)node->baseline.count;
}

uint32_t *flame_heavy_ancestors(const struct flame *flame, double share)
{
    size_t count = flame->nodes.count;
    const struct flame_node *nodes = flame->nodes.items;
    bool by_value = false;
    for (size_t id = 0; id < count && !by_value; id++)
        by_value = size_of(&nodes[id], true) > 0;

    SCOPED_FREE double *sizes = NEW_ARRAY(double, count);
    SCOPED_FREE bool *pinned = NEW_ARRAY(bool, count);
    for (size_t id = count; id-- > 1;) {
        sizes[id] += size_of(&nodes[id], by_value);
        sizes[nodes[id].parent] += sizes[id];
        pinned[id] |= nodes[id].pinned;
        pinned[nodes[id].parent] |= pinned[id];
    }
    uint32_t *ancestors = NEW_ARRAY(uint32_t, count);
    for (uint32_t id = 1; id < count; id++) {
        uint32_t parent = nodes[id].parent;
        bool heavy = pinned[id] || (sizes[id] > sizes[0] * share && nodes[id].place != PLACE_RARE &&
                                    ancestors[parent] == parent);
        ancestors[id] = heavy ? id : ancestors[parent];
    }
    return ancestors;
}

static void copy_pruned(const struct flame *flame, double share, struct flame *copy, uint32_t *ids)
{
    SCOPED_FREE uint32_t *ancestors = flame_heavy_ancestors(flame, share);
    flame_init(copy);
    for (uint32_t id = 0; id < flame->nodes.count; id++) {
        const struct flame_node *node = &flame->nodes.items[id];
        if (!id)
            ids[id] = 0;
        else if (ancestors[id] == id || ancestors[id] == node->parent)
            ids[id] = flame_child(copy, ids[node->parent], node->place);
        else if (node->place == PLACE_RARE)
            ids[id] = flame_child(copy, ids[ancestors[id]], PLACE_RARE);
        else
            ids[id] =
                flame_child(copy, flame_child(copy, ids[ancestors[id]], PLACE_RARE), node->place);
        weight_add(&copy->nodes.items[ids[id]].own, node->own);
        weight_add(&copy->nodes.items[ids[id]].baseline, node->baseline);
    }
}

uint32_t *flame_prune(struct flame *flame, size_t most_nodes)
{
    uint32_t *ids = NEW_ARRAY(uint32_t, flame->nodes.count);
    struct flame copy;
    double share = 4.0 / (double)most_nodes;
    copy_pruned(flame, share, &copy, ids);
    while (copy.nodes.count > most_nodes && share < 1) {
        flame_free(&copy);
        share *= 4;
        copy_pruned(flame, share, &copy, ids);
    }
    copy.too_deep = flame->too_deep;
    copy.pruned = true;
    flame_free(flame);
    *flame = copy;
    return ids;
}
