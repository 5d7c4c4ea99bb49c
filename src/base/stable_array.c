#include "base/stable_array.h"

#include <string.h>

uint32_t stable_append(struct stable_array *array, const void *item, size_t item_size)
{
    uint32_t index = stable_count(array);
    unsigned top = stable_top_bit(index);
    char **segment = &array->segments[top - STABLE_FIRST_BITS];
    if (!*segment)
        *segment = memory_zeroed(1ULL << top, item_size);
    memcpy(stable_at(array, index, item_size), item, item_size);
    atomic_store_explicit(&array->count, index + 1, memory_order_release);
    return index;
}

void stable_free(struct stable_array *array)
{
    for (size_t i = 0; i < STABLE_SEGMENTS; i++)
        free(array->segments[i]);
    memset(array, 0, sizeof *array);
}
