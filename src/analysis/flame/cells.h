/*
 * A flame's weights by time and thread, so that a page can narrow it to a range. They are exact
 * until they outgrow their room; then neighbours in time are joined.
 */
#ifndef ANALYSIS_FLAME_CELLS_H
#define ANALYSIS_FLAME_CELLS_H

#include "analysis/flame/flame.h"

#define RECENT_CELLS 4096

/* Its count falls at its start, and its value is spread over its length. */
struct cell {
    uint64_t start;
    uint64_t end;
    struct weight weight;
    uint32_t node;
    uint32_t thread;
};

/* All zero is none. */
struct cells {
    VECTOR(struct cell) cells;
    /* Cells of one node and thread are joined if they start in the same 2^shift ns; 0 is never. */
    unsigned shift;
    /* Light cells of nodes with less than this share of the flame are given to PLACE_RARE. */
    double rare_share;
    struct map latest;             /* for a node and a thread, its latest cell plus one */
    uint32_t recent[RECENT_CELLS]; /* some of the same, by the node's low bits, which is quicker */
};

void cells_add_slowly(struct cells *cells, const struct cell *cell);

static inline bool cells_share_step(const struct cells *cells, const struct cell *earlier,
                                    const struct cell *later)
{
    return earlier->start >> cells->shift == later->start >> cells->shift &&
           (later->end - later->start) >> cells->shift == 0;
}

static inline void cell_join(struct cell *into, const struct cell *cell)
{
    into->start = MIN(into->start, cell->start);
    into->end = MAX(into->end, cell->end);
    weight_add(&into->weight, cell->weight);
}

static inline void cells_add(struct cells *cells, struct cell cell)
{
    uint32_t entry = cells->recent[cell.node % RECENT_CELLS];
    struct cell *recent = entry ? &cells->cells.items[entry - 1] : NULL;
    if (recent && recent->node == cell.node && recent->thread == cell.thread &&
        cells_share_step(cells, recent, &cell))
        cell_join(recent, &cell);
    else
        cells_add_slowly(cells,
                         &(struct cell){cell.start, cell.end, cell.weight, cell.node, cell.thread});
}

/* Halves their number, as far as that can be done. */
void cells_thin(struct cells *cells, struct flame *flame);

/* After flame_prune. */
void cells_renumber(struct cells *cells, const uint32_t *nodes);

static inline uint64_t cells_resolution(const struct cells *cells)
{
    return cells->shift ? 1ULL << cells->shift : 0;
}

void cells_free(struct cells *cells);

#endif
