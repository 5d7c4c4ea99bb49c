#include "analysis/flame/cells.h"

/* Once a recording has only this many steps in time, detail in the tree goes first. */
#define WANTED_STEPS 512
#define FIRST_RARE_SHARE (1.0 / 65536)
#define LAST_RARE_SHARE (1.0 / 64)

static inline bool can_join(const struct cells *cells, const struct cell *earlier,
                            const struct cell *later)
{
    /* A call's count and the first stretch of its time lose nothing by being one cell. */
    if (!cells->shift)
        return earlier->end == earlier->start && later->start == earlier->start &&
               (!earlier->weight.value || later->end == later->start);
    return cells_share_step(cells, earlier, later);
}

void cells_add_slowly(struct cells *cells, const struct cell *cell)
{
    /* While they are exact, a cell can join only its thread's last one, which saves a large map. */
    uint64_t key = (cells->shift ? (uint64_t)cell->node << 32 : 0) | cell->thread;
    uint64_t entry = map_get(&cells->latest, key);
    struct cell *latest = entry ? &cells->cells.items[entry - 1] : NULL;
    if (latest && latest->node == cell->node && can_join(cells, latest, cell)) {
        cell_join(latest, cell);
    } else {
        VECTOR_PUSH(&cells->cells, *cell);
        if ((cell->end - cell->start) >> cells->shift)
            return;
        entry = cells->cells.count;
        map_put(&cells->latest, key, entry);
    }
    if (cells->shift)
        cells->recent[cell->node % RECENT_CELLS] = (uint32_t)entry;
}

/* Adds every cell again, in place: no more are written than have been read. */
static void rejoin(struct cells *cells)
{
    size_t count = cells->cells.count;
    cells->cells.count = 0;
    map_free(&cells->latest);
    memset(cells->recent, 0, sizeof cells->recent);
    for (size_t i = 0; i < count; i++)
        cells_add(cells, cells->cells.items[i]);
}

static void lift_light_cells(struct cells *cells, struct flame *flame)
{
    SCOPED_FREE uint32_t *ancestors = flame_heavy_ancestors(flame, cells->rare_share);
    struct weight whole = {0};
    VECTOR_EACH (cell, &cells->cells)
        weight_add(&whole, cell->weight);
    double least = (double)(whole.value ? whole.value : whole.count) * cells->rare_share / 64;
    VECTOR_EACH (cell, &cells->cells) {
        double size = (double)(whole.value ? cell->weight.value : cell->weight.count);
        if (ancestors[cell->node] != cell->node && size < least)
            cell->node = flame_child(flame, ancestors[cell->node], PLACE_RARE);
    }
}

static uint64_t time_covered(const struct cells *cells)
{
    uint64_t first = UINT64_MAX, last = 0;
    VECTOR_EACH (cell, &cells->cells) {
        first = MIN(first, cell->start);
        last = MAX(last, cell->start);
    }
    return last - MIN(first, last);
}

void cells_thin(struct cells *cells, struct flame *flame)
{
    size_t wanted = cells->cells.count / 2;
    uint64_t covered = time_covered(cells);
    if (cells->rare_share > 0) {
        lift_light_cells(cells, flame);
        rejoin(cells);
    }
    /* Steps that hold one cell each on average would join next to nothing. */
    while (covered >> cells->shift > wanted * 4 + WANTED_STEPS)
        cells->shift++;
    while (cells->cells.count > wanted && covered >> cells->shift > 1) {
        if (covered >> cells->shift > 2 * WANTED_STEPS || cells->rare_share >= LAST_RARE_SHARE) {
            cells->shift++;
        } else {
            cells->rare_share = MAX(cells->rare_share * 4, FIRST_RARE_SHARE);
            lift_light_cells(cells, flame);
        }
        rejoin(cells);
    }
}

void cells_renumber(struct cells *cells, const uint32_t *nodes)
{
    VECTOR_EACH (cell, &cells->cells)
        cell->node = nodes[cell->node];
    rejoin(cells);
}

void cells_free(struct cells *cells)
{
    VECTOR_FREE(&cells->cells);
    map_free(&cells->latest);
    *cells = (struct cells){0};
}
