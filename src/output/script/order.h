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

#define PREFETCH_DISTANCE 8UL

/*
 * Sorted rows lie all over memory. A loop over them calls this with the `count` that are left, to
 * fetch a later row, a nearer one's key, and a still nearer one's text. It must be inlined, or gcc
 * drops the call as having no effect.
 */
static ALWAYS_INLINE void prefetch_rows(const struct ranked_row *rows, size_t count,
                                        size_t key_count)
{
    if (count <= 3 * PREFETCH_DISTANCE)
        return;
    const struct map_row *row = rows[3 * PREFETCH_DISTANCE].row;
    __builtin_prefetch(row);
    __builtin_prefetch(&row->value.text);
    __builtin_prefetch(&row->count);
    if (!key_count)
        return;
    const struct shown *key = rows[2 * PREFETCH_DISTANCE].row->key;
    __builtin_prefetch(key);
    __builtin_prefetch(&key->length);
    __builtin_prefetch(rows[PREFETCH_DISTANCE].row->key->text);
}

#endif
