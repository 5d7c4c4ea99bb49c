/* A thread's side of its struct script_cache. */
#include "runtime/script/store.h"
#include "runtime/script/values.h"

static bool has_key(const uint64_t *cell, uint64_t identity, const uint64_t *key,
                    uint32_t key_words)
{
    if (cell[-1] != identity)
        return false;
    for (uint32_t i = 0; i < key_words; i++)
        if (cell[2 + i] != key[i])
            return false;
    return true;
}

uint64_t *cache_find(struct script_thread *thread, uint64_t identity, const uint64_t *key,
                     uint32_t key_words)
{
    struct script_cache *cache = thread->cache_in_use;
    uint64_t slot = cache_hash(identity, key, key_words) >> (64 - CACHE_SLOT_BITS);
    for (; cache->slots[slot]; slot = (slot + 1) % CACHE_SLOTS)
        if (has_key(cache->words + cache->slots[slot], identity, key, key_words))
            return cache->words + cache->slots[slot];

    uint32_t end = cache->used + CACHE_ENTRY_HEAD + key_words;
    /* The thread asks for its other cache early, so that it seldom has to wait for it. */
    if (end > CACHE_WORDS / 2 || cache->entries > CACHE_SLOTS / 4)
        thread->wants_other_cache = true;
    if (end > CACHE_WORDS || cache->entries > CACHE_SLOTS / 4 * 3) {
        script_obstruct(thread, OBSTACLE_FULL_CACHE);
        return NULL;
    }
    /* In this order, since a signal can abandon it anywhere. */
    volatile uint64_t *entry = cache->words + cache->used;
    entry[0] = identity;
    entry[1] = entry[2] = 0;
    for (uint32_t i = 0; i < key_words; i++)
        entry[CACHE_ENTRY_HEAD + i] = key[i];
    uint32_t cell = cache->used + 1;
    __atomic_store_n(&cache->entries, cache->entries + 1, __ATOMIC_RELEASE);
    __atomic_store_n(&cache->used, end, __ATOMIC_RELEASE);
    __atomic_store_n(&cache->slots[slot], cell, __ATOMIC_RELEASE);
    return cache->words + cell;
}

void script_add_to_cache(struct script_thread *thread, const struct script_instruction *now)
{
    struct words key = words_in(thread, now->a, now->c);
    uint64_t value = *script_slot(thread, now->b);
    uint32_t bar = now->small == ADD_TO_BAR ? (uint32_t)value : 0;
    uint64_t *cell = cache_find(thread, cache_identity(now->map, now->small, key.count, bar),
                                key.first, key.count);
    if (cell)
        script_add(thread, cell, now->small, 1, value);
}
