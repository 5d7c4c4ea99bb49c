/* A hash map from any 64-bit key to a 64-bit value that is not zero. All zero is an empty one. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "base/memory.h"

struct map_entry {
    uint64_t key;
    uint64_t value; /* zero in a free slot */
};

struct map {
    struct map_entry *entries;
    size_t capacity; /* zero or a power of two */
    size_t count;
};

static inline uint64_t hash_number(uint64_t value)
{
    __uint128_t product = (__uint128_t)(value ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const void *data, size_t size);

/* The entry of `key`, or the free one where it belongs. The map must have a capacity. */
static inline struct map_entry *map_slot(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t index = hash_number(key) & mask;
    while (map->entries[index].value && map->entries[index].key != key)
        index = (index + 1) & mask;
    return &map->entries[index];
}

/* Zero if the key is absent. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? map_slot(map, key)->value : 0;
}

void map_put(struct map *map, uint64_t key, uint64_t value);

/* Returns the value that the key had. */
uint64_t map_remove(struct map *map, uint64_t key);

struct map map_copy(const struct map *map);
void map_free(struct map *map);

static inline void *map_value_pointer(uint64_t value)
{
    return (void *)(uintptr_t)value; // NOLINT(performance-no-int-to-ptr)
}

#define map_get_pointer(map, key) map_value_pointer(map_get(map, key))
#define map_put_pointer(map, key, pointer) map_put(map, key, (uintptr_t)(pointer))

/* The map must not change meanwhile. */
#define MAP_EACH(entry, map)                                              \
    for (struct map_entry *entry = (map)->entries;                        \
         (size_t)((entry) - (map)->entries) < (map)->capacity; (entry)++) \
        if ((entry)->value)

#endif
