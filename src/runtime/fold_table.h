/*
 * Finding and adding the entries of a thread's fold. A new entry counts nothing, so adding one
 * needs no commit. NULL always means that there is no room, so that the hook must write a plain
 * record.
 */
#ifndef RUNTIME_FOLD_TABLE_H
#define RUNTIME_FOLD_TABLE_H

#include "runtime/effect.h"
#include "runtime/fold.h"

#define FOLD_LONGEST_SEARCH 64

struct fold *fold_begin(struct thread_block *block);

/* `slot` of the index, and `key`, may be NULL. */
void *fold_add(struct thread_block *block, struct fold_entry entry, const uint64_t *key,
               uint64_t body_size, uint64_t *slot);

/* 0 if this hook must leave the fold alone. It asks before it touches it. */
static inline uint64_t fold_tick_ns(const struct thread_block *block)
{
    const struct control *control = target_pointer(block->control);
    return block->head >= block->fold_from ? control->tick_ns : 0;
}

static inline bool fold_is_by_caller(const struct thread_block *block)
{
    return ((const struct control *)target_pointer(block->control))->folds_by_caller;
}

static inline bool fold_is_open(const struct thread_block *block)
{
    return block->fold_end > block->head;
}

static inline struct fold *fold_open(struct thread_block *block)
{
    return LIKELY(fold_is_open(block)) ? fold_index_of(block)->fold : fold_begin(block);
}

static inline void *fold_at(struct fold *fold, uint64_t offset)
{
    return (char *)fold + offset;
}

static inline uint32_t fold_offset(const struct fold *fold, const void *entry)
{
    return (uint32_t)((const char *)entry - (const char *)fold);
}

struct fold_key {
    const uint64_t *words;
    uint64_t count;
};

static ALWAYS_INLINE bool fold_key_equals(const uint64_t *words, struct fold_key key)
{
    for (uint64_t i = 0; i < key.count; i++)
        if (words[i] != key.words[i])
            return false;
    return true;
}

/* In an open fold: the one entry with this identity and key, which is added if need be. */
static ALWAYS_INLINE void *fold_find(struct thread_block *block, enum fold_entry_type type,
                                     uint64_t body_size, uint64_t identity, struct fold_key key)
{
    struct fold_index *index = fold_index_of(block);
    uint64_t form = fold_form(type, body_size, key.count);
    uint64_t hash = fold_mix(type, identity);
    for (uint64_t i = 0; i < key.count; i++)
        hash = fold_mix(hash, key.words[i]);
    hash >>= 64 - INDEX_SLOT_BITS;
    for (uint64_t at = hash; at < hash + FOLD_LONGEST_SEARCH; at++) {
        uint64_t *slot = &index->slots[at & index->slot_mask];
        uint64_t offset = *slot - index->tag;
        if (UNLIKELY(offset >> FOLD_OFFSET_BITS))
            return fold_add(block, (struct fold_entry){identity, form}, key.words, body_size, slot);
        struct fold_entry *entry = fold_at(index->fold, offset);
        if (LIKELY(entry->identity == identity && entry->form == form &&
                   fold_key_equals(fold_at(index->fold, offset + body_size), key)))
            return entry;
    }
    return NULL;
}

#endif
