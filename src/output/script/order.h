/* The order in which the rows of a map are printed. */
#ifndef OUTPUT_SCRIPT_ORDER_H
#define OUTPUT_SCRIPT_ORDER_H

#include "output/script/lines.h"

/* Rows are large, so these are sorted in their place. */
struct ranked_row {
    uint64_t rank;
    const struct map_row *row;
};

/*
 * A rank that orders integers and reals as numbers. It is the same for all other values, which
 * bpftrace leaves in the order of their keys.
 */
uint64_t rank_of_value(const struct shown *value);

/* Sorts by rank, and rows of the same rank by key. The ranks are overwritten. */
void order_rows(struct ranked_row *rows, size_t count, size_t key_count);

/* -1, 0 or 1, for keys of `count` parts. As in bpftrace, integers compare as if unsigned. */
int compare_keys(const struct shown *left, const struct shown *right, size_t count);

#endif
