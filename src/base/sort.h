/* Sorting and searching millions of items whose first member is a 64-bit key. */
#ifndef BASE_SORT_H
#define BASE_SORT_H

#include "base/memory.h"

/* In place, and not stable. `item_size` is a multiple of eight. */
void sort_by_key(void *items, size_t count, size_t item_size);

/*
 * A binary search: for how many of the first `count` values of `index` the condition holds, given
 * that it holds for none after the first for which it fails.
 */
#define COUNT_LEADING(count, index, condition)        \
    ({                                                \
        size_t low_ = 0;                              \
        for (size_t high_ = (count); low_ < high_;) { \
            size_t index = low_ + (high_ - low_) / 2; \
            if (condition)                            \
                low_ = (index) + 1;                   \
            else                                      \
                high_ = (index);                      \
        }                                             \
        low_;                                         \
    })

/* How many of the sorted items have a key of at most `key`. */
size_t count_keys_up_to(const void *items, size_t count, size_t item_size, uint64_t key);

#endif
