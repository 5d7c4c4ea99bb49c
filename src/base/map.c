#include "base/map.h"

#include <string.h>

uint64_t hash_bytes(const void *data, size_t size)
{
    uint64_t hash = hash_number(size);
    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + done, MIN(size - done, sizeof word));
        hash = hash_number(hash ^ word);
    }
    return hash;
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = MAX(old.capacity * 2, 16);
    map->entries = NEW_ARRAY(struct map_entry, map->capacity);
    MAP_EACH (entry, &old)
        *map_slot(map, entry->key) = *entry;
    free(old.entries);
}

void map_put(struct map *map, uint64_t key, uint64_t value)
{
    if ((map->count + 1) * 3 > map->capacity * 2)
        grow(map);
    struct map_entry *entry = map_slot(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
}

uint64_t map_remove(struct map *map, uint64_t key)
{
    uint64_t value = map_get(map, key);
    if (!value)
        return 0;
    /* Later entries of the run move into the hole, unless that puts them before their home. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(map_slot(map, key) - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        size_t home = hash_number(map->entries[at].key) & mask;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
    return value;
}

struct map map_copy(const struct map *map)
{
    struct map copy = *map;
    copy.entries = memory_copy(map->entries, map->capacity * sizeof *map->entries);
    return copy;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
