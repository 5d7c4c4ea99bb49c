#include "analysis/flame/flame.h"

#define FIRST_SLOT_COUNT 64

void flame_init(struct flame *flame)
{
    *flame = (struct flame){.slots = NEW_ARRAY(uint32_t, FIRST_SLOT_COUNT),
                            .slot_count = FIRST_SLOT_COUNT};
    VECTOR_PUSH(&flame->nodes, (struct flame_node){0});
}

void flame_free(struct flame *flame)
{
    VECTOR_FREE(&flame->nodes);
    VECTOR_FREE(&flame->baseline);
    free(flame->slots);
}

static void index_from(struct flame *flame, uint32_t id)
{
    if (2 * flame->nodes.count > flame->slot_count) {
        free(flame->slots);
        flame->slot_count *= 2;
        flame->slots = NEW_ARRAY(uint32_t, flame->slot_count);
        id = 1;
    }
    for (; id < flame->nodes.count; id++)
        *flame_slot(flame, flame->nodes.items[id].parent, flame->nodes.items[id].place) = id;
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
    index_from(flame, id);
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
static double size_of(const struct flame *flame, size_t node, bool by_value)
{
    struct weight both = flame_baseline(flame, node);
    weight_add(&both, flame->nodes.items[node].own);
    return (double)(by_value ? both.value : both.count);
}

uint32_t *flame_heavy_ancestors(const struct flame *flame, double share)
{
    size_t count = flame->nodes.count;
    const struct flame_node *nodes = flame->nodes.items;
    bool by_value = false;
    for (size_t id = 0; id < count && !by_value; id++)
        by_value = size_of(flame, id, true) > 0;

    SCOPED_FREE double *sizes = NEW_ARRAY(double, count);
    SCOPED_FREE bool *pinned = NEW_ARRAY(bool, count);
    for (size_t id = count; id-- > 1;) {
        sizes[id] += size_of(flame, id, by_value);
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
        copy->nodes.items[ids[id]].passes_on = node->passes_on;
        if (id < flame->baseline.count) {
            VECTOR_EXTEND(&copy->baseline, copy->nodes.count);
            weight_add(&copy->baseline.items[ids[id]], flame->baseline.items[id]);
        }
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

uint32_t *flame_join_lines(const struct flame *flame, const struct place_table *places,
                           struct flame *out)
{
    uint32_t *ids = NEW_ARRAY(uint32_t, flame->nodes.count);
    flame_init(out);
    for (size_t id = 1; id < flame->nodes.count; id++) {
        const struct flame_node *node = &flame->nodes.items[id];
        ids[id] = flame_child(out, ids[node->parent], place_at(places, node->place)->function);
        out->nodes.items[ids[id]].passes_on = node->passes_on;
    }
    return ids;
}

/* Whether the key was not yet among those of the path that is being walked. */
static bool enter_once(struct map *path, uint64_t key)
{
    bool is_new = !map_get(path, key);
    map_put(path, key, true);
    return is_new;
}

static uint64_t pair_of(const struct flame *flame, const struct flame_node *node)
{
    return (uint64_t)flame->nodes.items[node->parent].place << 32 | node->place;
}

uint8_t *flame_mark_outermost(const struct flame *flame, const uint64_t *keys)
{
    const struct flame_node *nodes = flame->nodes.items;
    SCOPED_FREE uint32_t *first_child = NEW_ARRAY(uint32_t, flame->nodes.count);
    SCOPED_FREE uint32_t *next_sibling = NEW_ARRAY(uint32_t, flame->nodes.count);
    for (uint32_t id = (uint32_t)flame->nodes.count; id-- > 1;) {
        next_sibling[id] = first_child[nodes[id].parent];
        first_child[nodes[id].parent] = id;
    }
    uint8_t *marks = NEW_ARRAY(uint8_t, flame->nodes.count);
    SCOPED(map_free) struct map places = {0};
    SCOPED(map_free) struct map pairs = {0};
    for (uint32_t id = first_child[0], next; id; id = next) {
        marks[id] =
            (enter_once(&places, keys ? keys[id] : nodes[id].place) ? OUTERMOST_OF_PLACE : 0) |
            (enter_once(&pairs, pair_of(flame, &nodes[id])) ? OUTERMOST_OF_PAIR : 0);
        for (next = first_child[id]; id && !next; id = nodes[id].parent) {
            if (marks[id] & OUTERMOST_OF_PLACE)
                map_remove(&places, keys ? keys[id] : nodes[id].place);
            if (marks[id] & OUTERMOST_OF_PAIR)
                map_remove(&pairs, pair_of(flame, &nodes[id]));
            next = next_sibling[id];
        }
    }
    return marks;
}
