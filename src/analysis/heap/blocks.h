/* The live blocks of one process, by address. All zero is an empty table. */
#ifndef ANALYSIS_HEAP_BLOCKS_H
#define ANALYSIS_HEAP_BLOCKS_H

#include "base/map.h"

struct block {
    uint64_t key; /* zero in a free slot */
    uint64_t size;
    uint32_t site;
    uint32_t context; /* that allocated it */
};

struct blocks {
    struct block *slots;
    size_t capacity; /* zero or a power of two */
    size_t count;
};

/* Blocks that are near each other tend to come and go together, so they share cache lines here. */
static inline uint64_t blocks_hash(uint64_t key)
{
    return hash_number(key >> 9) + (key >> 4);
}

/* The block with this key, or the free slot where it belongs. The table must have a capacity. */
static inline struct block *blocks_slot(const struct blocks *blocks, uint64_t key)
{
    size_t mask = blocks->capacity - 1;
    size_t index = blocks_hash(key) & mask;
    while (blocks->slots[index].key && blocks->slots[index].key != key)
        index = (index + 1) & mask;
    return &blocks->slots[index];
}

static inline struct block *blocks_find(const struct blocks *blocks, uint64_t key)
{
    struct block *slot = blocks->capacity ? blocks_slot(blocks, key) : NULL;
    return slot && slot->key ? slot : NULL;
}

void blocks_grow(struct blocks *blocks);

/* As blocks_slot, with room for one more. A caller that fills a free slot adds to `count`. */
static inline struct block *blocks_place(struct blocks *blocks, uint64_t key)
{
    if (UNLIKELY(2 * blocks->count >= blocks->capacity))
        blocks_grow(blocks);
    return blocks_slot(blocks, key);
}

void blocks_remove(struct blocks *blocks, struct block *block);
void blocks_free(struct blocks *blocks);

#endif
