/*
 * The maps of a script. One store is shared by the controller and all the processes of a run; the
 * controller has another for the maps that no probe reads. A store holds offsets rather than
 * addresses, and each is checked before use, since the target can write to it.
 */
#ifndef RUNTIME_SCRIPT_STORE_H
#define RUNTIME_SCRIPT_STORE_H

#include "runtime/script/thread.h"

#define STORE_STRIPE_BITS 6
#define STORE_STRIPES (1 << STORE_STRIPE_BITS)
#define STORE_SIZE_CLASSES 42
#define STORE_MOST_CLAUSES 4096
#define STORE_CLOCKS 8

/* The part of a map that one lock covers: a hash table, and the memory that it has freed. */
struct stripe {
    _Alignas(64) volatile uint64_t owner; /* a thread's id, or 0 */
    volatile uint64_t turn;               /* counts how often it was locked */
    volatile uint64_t stuck_turn;         /* for which somebody has waited in vain */
    volatile uint64_t is_wanted;          /* by the controller, which threads then let go first */
    uint64_t slots;                       /* each has an entry's hash above its offset in words */
    uint64_t slot_count;
    uint64_t entries;
    uint64_t used_slots; /* also by entries that were deleted */
    uint64_t free_lists[STORE_SIZE_CLASSES];
};

/* The time in ns is the offset, plus the ticks times the slope over 2^32. */
struct script_clock {
    uint64_t slope;
    uint64_t offset;
};

struct store_header {
    volatile uint64_t exit_status; /* plus 1, once the script has called exit() */
    volatile uint64_t is_closed;   /* the run has ended for another reason */
    volatile uint64_t reloads;     /* for FACT_RELOADS */
    volatile uint64_t clock;       /* the index of the one in use */
    struct script_clock clocks[STORE_CLOCKS];
    uint64_t start_ns, command_pid, most_keys;
    _Alignas(64) volatile uint64_t renames;   /* counts SCRIPT_NOTE_RENAME */
    _Alignas(64) volatile uint64_t served_ns; /* the controller has done the actions up to then */
    _Alignas(64) uint64_t used;               /* in words, from the header's start */
    uint64_t room; /* how far `used` may go. It shrinks for a process that cannot map all of it */
    _Alignas(64) volatile bool is_off[STORE_MOST_CLAUSES];
    struct stripe maps[][STORE_STRIPES];
};

enum entry_state {
    ENTRY_IS_PRESENT = 1 << 0,
    /* A thread has its address, and uses it without a lock. So it never moves or goes. */
    ENTRY_IS_PINNED = 1 << 1,
};

struct map_entry_head {
    uint64_t identity; /* see entry_key_words and the like */
    uint64_t state;
    uint64_t words[]; /* the key, and then the value */
};

/* It has unused words after it, so that two threads' entries share no cache line. */
#define ENTRY_IS_PADDED (1ULL << 48)

static inline uint64_t entry_identity(uint32_t key_words, uint32_t bar, uint32_t value_words)
{
    return (uint64_t)value_words << 32 | (uint64_t)bar << 16 | key_words;
}

static inline uint32_t entry_key_words(uint64_t identity)
{
    return identity & 0xffff;
}

static inline uint32_t entry_bar(uint64_t identity)
{
    return identity >> 16 & 0xffff;
}

static inline uint32_t entry_value_words(uint64_t identity)
{
    return identity >> 32 & 0xffff;
}

struct map_key {
    uint16_t map;
    uint16_t bar;
    uint32_t count;
    const uint64_t *words;
};

/* An entry whose sizes have been checked. */
struct map_item {
    struct map_entry_head *head; /* NULL if there is none */
    uint64_t *key, *value;
    uint32_t key_words, value_words, bar;
};

static inline bool script_has_ended(const struct store_header *header)
{
    return header->exit_status | header->is_closed;
}

/* Of all the hits that call exit(), the first decides the status. */
static inline void script_commit_exit(struct store_header *header, uint32_t exit_status)
{
    uint64_t none = 0;
    if (exit_status)
        __atomic_compare_exchange_n(&header->exit_status, &none, exit_status, false,
                                    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
}

static inline uint64_t script_clock_ns(const struct store_header *header, uint64_t ticks)
{
    const struct script_clock *clock = &header->clocks[header->clock % STORE_CLOCKS];
    return clock->offset + (uint64_t)((__uint128_t)ticks * clock->slope >> 32);
}

static inline struct stripe *store_stripes(const struct script_thread *thread, uint16_t map)
{
    return thread->stores[map / MAP_IS_PRIVATE].header->maps[map % MAP_IS_PRIVATE];
}

/* Each of these may give the thread an obstacle, and then finds nothing. */

struct map_item store_find(struct script_thread *thread, const struct map_key *key);
/* Makes the entry if need be, with a value of zeros. Without one, the map is full. */
struct map_item store_make(struct script_thread *thread, const struct map_key *key,
                           uint32_t value_words);
/* The same for an entry that is pinned, and is not yet present if it is new. */
struct map_item store_pin(struct script_thread *thread, const struct map_key *key,
                          uint32_t value_words);
/* For an entry whose thread has ended. */
void store_unpin(struct script_thread *thread, const struct map_key *key);
bool store_delete(struct script_thread *thread, const struct map_key *key);
/* `place` starts as 0. Entries may be deleted on the way. */
struct map_item store_next(struct script_thread *thread, uint16_t map, uint64_t *place);

/* The same with the pinned entries that are not present. */
struct map_item store_next_of_any(struct script_thread *thread, uint16_t map, uint64_t *place);

/* How many entries a map has, with the pinned ones that are not present. */
uint64_t store_count(struct script_thread *thread, uint16_t map);

/* Due just before a hit's commit. */
void store_empty_limbo(struct script_thread *thread);

/* Whether `value` is to replace the least or the greatest so far. */
static inline bool script_is_beyond(enum script_addition addition, uint64_t value, uint64_t old)
{
    switch (addition) {
    case ADD_MIN:
        return (int64_t)value < (int64_t)old;
    case ADD_MAX:
        return (int64_t)value > (int64_t)old;
    case ADD_REAL_MIN:
        return real_less(value, old);
    default:
        return real_less(old, value);
    }
}

/* Adds `count` things that came to `value` to the two words of an entry. */
static ALWAYS_INLINE void script_add(struct script_thread *thread, uint64_t *cell,
                                     enum script_addition addition, uint64_t count, uint64_t value)
{
    if (addition == ADD_SUM)
        script_change(thread, &cell[1], cell[1] + value);
    else if (addition == ADD_REAL_SUM)
        script_change(thread, &cell[1], real_add(cell[1], value));
    else if (addition >= ADD_MIN && (!cell[0] || script_is_beyond(addition, value, cell[1])))
        script_change(thread, &cell[1], value);
    script_change(thread, &cell[0], cell[0] + count);
}

/* The same for an entry of a store. That of a plain map, as ++ adds to, has only the sum. */
static inline void store_add(struct script_thread *thread, struct map_item item,
                             enum script_addition addition, uint64_t count, uint64_t value)
{
    if (item.value_words > 1)
        script_add(thread, item.value, addition, count, value);
    else
        script_change(thread, item.value,
                      addition == ADD_REAL_SUM ? real_add(*item.value, value)
                                               : *item.value + value);
}

/* The two words of an entry of the thread's cache, or NULL and an obstacle. */
uint64_t *cache_find(struct script_thread *thread, uint64_t identity, const uint64_t *key,
                     uint32_t key_words);

/* The place in a thread's `known_calls` for a key. */
static inline uint64_t known_call_index(const uint64_t *key)
{
    return (key[0] + key[1] + (key[2] << 16)) * CACHE_HASH_FACTOR >> (64 - SCRIPT_KNOWN_CALL_BITS);
}

static inline uint64_t cache_hash(uint64_t identity, const uint64_t *key, uint32_t key_words)
{
    /* The bar counts most, since a histogram often has no key. */
    uint64_t hash = ((identity >> 32) + ((uint32_t)identity << 8)) * CACHE_HASH_FACTOR;
    for (uint32_t i = 0; i < key_words; i++)
        hash = (hash + key[i]) * CACHE_HASH_FACTOR;
    return hash;
}

#endif
