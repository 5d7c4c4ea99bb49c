/*
 * An array that only grows and whose items never move. One thread at a time may append while any
 * others read. All zero is an empty one; every call on an array gives the same item size.
 */
#ifndef BASE_STABLE_ARRAY_H
#define BASE_STABLE_ARRAY_H

#include "base/memory.h"

#include <stdatomic.h>

/* Segment n holds 2^(n + STABLE_FIRST_BITS) items. */
#define STABLE_FIRST_BITS 8
#define STABLE_SEGMENTS (33 - STABLE_FIRST_BITS)

struct stable_array {
    char *segments[STABLE_SEGMENTS];
    _Atomic uint32_t count;
};

static inline uint32_t stable_count(const struct stable_array *array)
{
    return atomic_load_explicit(&array->count, memory_order_acquire);
}

static inline unsigned stable_top_bit(uint32_t index)
{
    return 63 - (unsigned)__builtin_clzll(index + (1ULL << STABLE_FIRST_BITS));
}

static inline void *stable_at(const struct stable_array *array, uint32_t index, size_t item_size)
{
    if (index < 1U << STABLE_FIRST_BITS)
        return array->segments[0] + index * item_size;
    unsigned top = stable_top_bit(index);
    uint64_t within = index + (1ULL << STABLE_FIRST_BITS) - (1ULL << top);
    return array->segments[top - STABLE_FIRST_BITS] + within * item_size;
}

/* Returns the new item's index. */
uint32_t stable_append(struct stable_array *array, const void *item, size_t item_size);
void stable_free(struct stable_array *array);

#endif
