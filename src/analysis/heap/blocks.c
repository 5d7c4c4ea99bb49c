#include "analysis/heap/blocks.h"

#define FIRST_CAPACITY 256

void blocks_grow(struct blocks *blocks)
{
    struct blocks old = *blocks;
    blocks->capacity = MAX(2 * old.capacity, FIRST_CAPACITY);
    blocks->slots = NEW_ARRAY(struct block, blocks->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].key)
            *blocks_slot(blocks, old.slots[i].key) = old.slots[i];
    }
    free(old.slots);
}

/* Moves later blocks back into the hole, so that churn leaves no tombstones to search through. */
void blocks_remove(struct blocks *blocks, struct block *block)
{
    size_t mask = blocks->capacity - 1;
    size_t hole = (size_t)(block - blocks->slots);
    for (size_t next = (hole + 1) & mask; blocks->slots[next].key; next = (next + 1) & mask) {
        size_t home = blocks_hash(blocks->slots[next].key) & mask;
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            blocks->slots[hole] = blocks->slots[next];
            hole = next;
        }
    }
    blocks->slots[hole].key = 0;
    blocks->count--;
}

void blocks_free(struct blocks *blocks)
{
    free(blocks->slots);
    *blocks = (struct blocks){0};
}
