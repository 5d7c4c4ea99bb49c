/* Sorting and searching millions of items whose first member is a 64-bit key. */
#ifndef BASE_SORT_H
#define BASE_SORT_H

#include "base/memory.h"

/* In place, and not stable. `item_size` is a multiple of eight. */
void sort_by_key(void *items, size_t count, size_t item_size);

/* How many of the sorted items have a key of at most `key`. */
size_t count_keys_up_to(const void *items, size_t count, size_t item_size, uint64_t key);

#endif
