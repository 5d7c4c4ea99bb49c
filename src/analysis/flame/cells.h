/*
 * A flame's weights by time and thread, so that a page can narrow it to a range. They are exact
 * until they outgrow their room; then neighbours in time are joined.
 */
#ifndef ANALYSIS_FLAME_CELLS_H
#define ANALYSIS_FLAME_CELLS_H

#include "analysis/flame/flame.h"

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
    struct map latest; /* for a node and a thread, its latest cell plus one */
};

void cells_add(struct cells *cells, struct cell cell);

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
