#include "runtime/script/store.h"

enum {
    HEAD_WORDS = sizeof(struct map_entry_head) / sizeof(uint64_t),
    LARGEST_EXACT_SIZE = 16, /* in words; larger sizes are rounded up to a power of two */
    PADDING_WORDS = 16,
    MOST_PINNED_CALLS = 2048, /* in a stripe */
    FIRST_SLOTS = 8,
    DELETED = 1, /* in a slot */
    SPINS = 64,
};

/* Work on one stripe. */
struct visit {
    struct script_thread *thread;
    uint64_t *memory;
    uint64_t size; /* in words */
    struct stripe *stripe;
    uint64_t *slots; /* NULL if it has none */
    uint64_t slot_count;
};

static uint64_t hash_of(const struct map_key *key)
{
    uint64_t hash = key->bar + 1;
    for (uint32_t i = 0; i <= key->count; i++) {
        __uint128_t product =
            (__uint128_t)(hash ^ (i < key->count ? key->words[i] : 0)) * CACHE_HASH_FACTOR;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return hash;
}

static uint64_t *words_at(const struct visit *visit, uint64_t offset, uint64_t count)
{
    return offset && offset < visit->size && count <= visit->size - offset ? visit->memory + offset
                                                                           : NULL;
}

/* False, with an obstacle, if another thread keeps the stripe for more than a moment. */
static bool lock(struct script_thread *thread, struct stripe *stripe)
{
    uint64_t count = thread->lock_count;
    if (thread->controller || stripe->owner == thread->tid)
        return true;
    if (count >= SCRIPT_MOST_LOCKS) {
        script_obstruct(thread, OBSTACLE_LIMIT);
        return false;
    }
    /* Listed first, so that whoever ends the hit finds it. */
    thread->is_unusual = true;
    thread->locks[count] = stripe;
    thread->lock_count = count + 1;
    for (unsigned i = 0; i < SPINS; i++) {
        uint64_t nobody = 0;
        if (!stripe->owner && !stripe->is_wanted &&
            __atomic_compare_exchange_n(&stripe->owner, &nobody, thread->tid, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            stripe->turn++;
            return true;
        }
        raw_pause();
    }
    thread->busy_stripe = stripe;
    script_obstruct(thread, OBSTACLE_LOCK);
    return false;
}

static bool begin_visit(struct visit *visit, struct script_thread *thread, uint16_t map,
                        uint64_t stripe)
{
    const struct script_store *store = &thread->stores[map / MAP_IS_PRIVATE];
    visit->thread = thread;
    visit->memory = (uint64_t *)store->header;
    visit->size = store->size / sizeof(uint64_t);
    visit->stripe = &store_stripes(thread, map)[stripe % STORE_STRIPES];
    if (thread->obstacle || !lock(thread, visit->stripe))
        return false;
    visit->slot_count = visit->stripe->slot_count;
    visit->slots = words_at(visit, visit->stripe->slots, visit->slot_count);
    if (!visit->slots)
        visit->slot_count = 0;
    return true;
}

static struct map_item item_at(const struct visit *visit, uint32_t offset)
{
    struct map_entry_head *head = (struct map_entry_head *)words_at(visit, offset, HEAD_WORDS);
    uint64_t identity = head ? __atomic_load_n(&head->identity, __ATOMIC_RELAXED) : 0;
    uint32_t key_words = entry_key_words(identity), value_words = entry_value_words(identity);
    if (!head || !words_at(visit, offset, HEAD_WORDS + key_words + value_words))
        return (struct map_item){0};
    return (struct map_item){head,      head->words, head->words + key_words,
                             key_words, value_words, entry_bar(identity)};
}

static bool has_key(struct map_item item, const struct map_key *key)
{
    if (!item.head || item.key_words != key->count || item.bar != key->bar)
        return false;
    for (uint32_t i = 0; i < key->count; i++)
        if (item.key[i] != key->words[i])
            return false;
    return true;
}

/* Finds a key's entry, and sets `slot` to its slot; without one, to a free slot or to NULL. */
static struct map_item search(const struct visit *visit, const struct map_key *key, uint64_t hash,
                              uint64_t **slot)
{
    *slot = NULL;
    for (uint64_t i = 0; i < visit->slot_count; i++) {
        uint64_t *at = &visit->slots[((hash >> 32) + i) & (visit->slot_count - 1)];
        uint64_t content = *at;
        if (content <= DELETED && !*slot)
            *slot = at;
        if (!content)
            break;
        if (content == DELETED || content >> 32 != hash >> 32)
            continue;
        struct map_item item = item_at(visit, (uint32_t)content);
        if (has_key(item, key)) {
            *slot = at;
            return item;
        }
    }
    return (struct map_item){0};
}

static uint64_t rounded_size(uint64_t words)
{
    return words <= LARGEST_EXACT_SIZE ? words : 2ULL << (63 - __builtin_clzll(words - 1));
}

static uint64_t *free_list(struct stripe *stripe, uint64_t words)
{
    uint64_t class = words <= LARGEST_EXACT_SIZE
                         ? words
                         : LARGEST_EXACT_SIZE - 3 + 63 - (uint64_t)__builtin_clzll(words - 1);
    return &stripe->free_lists[class % STORE_SIZE_CLASSES];
}

static bool has_room(const struct store_header *header, uint64_t offset, uint64_t words)
{
    return offset + words <= __atomic_load_n(&header->room, __ATOMIC_SEQ_CST);
}

/*
 * Gives the offset of so many words, or 0 if the store is full. They may be filled without
 * script_change, since nothing leads to them once the hit is undone.
 */
static uint64_t allocate(const struct visit *visit, uint64_t words)
{
    uint64_t *list = free_list(visit->stripe, words);
    uint64_t offset = *list;
    uint64_t *memory = words_at(visit, offset, words);
    if (memory && !visit->thread->recycles_no_more) {
        script_change(visit->thread, list, *memory);
        script_change(visit->thread, memory, 0);
        return visit->thread->obstacle ? 0 : offset;
    }
    struct store_header *header = (struct store_header *)visit->memory;
    words = rounded_size(words);
    if (!has_room(header, __atomic_load_n(&header->used, __ATOMIC_RELAXED), words))
        return 0;
    offset = __atomic_fetch_add(&header->used, words, __ATOMIC_SEQ_CST);
    return has_room(header, offset, words) && words_at(visit, offset, words) ? offset : 0;
}

static void recycle(struct script_thread *thread, uint64_t *memory, struct freed_memory freed)
{
    uint64_t *list = free_list(freed.stripe, freed.words);
    script_change(thread, memory + freed.offset, *list);
    script_change(thread, list, freed.offset);
}

/* Undoing a hit needs what freed memory held, so that waits in the limbo until the commit. */
static void release(const struct visit *visit, const void *start, uint64_t words)
{
    struct script_thread *thread = visit->thread;
    struct freed_memory freed = {visit->stripe, (uint64_t)((const uint64_t *)start - visit->memory),
                                 words};
    if (!thread->controller && thread->limbo_count < SCRIPT_LIMBO_SIZE) {
        thread->limbo[thread->limbo_count++] = freed;
        return;
    }
    thread->recycles_no_more = !thread->controller;
    recycle(thread, visit->memory, freed);
}

void store_empty_limbo(struct script_thread *thread)
{
    for (uint32_t i = 0; i < thread->limbo_count; i++)
        recycle(thread, (uint64_t *)thread->stores[0].header, thread->limbo[i]);
}

/* Gives the stripe a table that is at most half full, and has no deleted entries. */
static bool rebuild(struct visit *visit)
{
    struct stripe *stripe = visit->stripe;
    uint64_t count = FIRST_SLOTS;
    while (count < 2 * (stripe->entries + 1) && count < visit->size)
        count *= 2;
    uint64_t offset = allocate(visit, count);
    if (!offset)
        return false;
    volatile uint64_t *slots = visit->memory + offset;
    for (uint64_t i = 0; i < count; i++)
        slots[i] = 0;
    uint64_t entries = 0;
    for (uint64_t i = 0; i < visit->slot_count && entries < count; i++) {
        uint64_t content = visit->slots[i], at = content >> 32;
        if (content <= DELETED)
            continue;
        for (uint64_t left = count; left && slots[at & (count - 1)]; left--)
            at++;
        slots[at & (count - 1)] = content;
        entries++;
    }
    if (visit->slot_count)
        release(visit, visit->slots, visit->slot_count);
    script_change(visit->thread, &stripe->slots, offset);
    script_change(visit->thread, &stripe->slot_count, count);
    script_change(visit->thread, &stripe->used_slots, entries);
    visit->slots = visit->memory + offset;
    visit->slot_count = count;
    return true;
}

/*
 * Whether the map has max_map_keys. Reading all the stripes, without their locks, is slow, so that
 * is done only once this one is near to its share of the limit.
 */
static bool is_full(const struct visit *visit, uint16_t map)
{
    uint64_t most = ((struct store_header *)visit->memory)->most_keys, total = 0;
    if (map % MAP_IS_PRIVATE < HIDDEN_MAP_COUNT ||
        visit->stripe->entries < most / STORE_STRIPES / 8 * 7 / (most < 1 << 20 ? 8 : 1))
        return false;
    const struct stripe *stripes = store_stripes(visit->thread, map);
    for (size_t i = 0; i < STORE_STRIPES; i++)
        total += __atomic_load_n(&stripes[i].entries, __ATOMIC_RELAXED);
    return total >= most;
}

static uint64_t words_of(struct map_item item)
{
    return HEAD_WORDS + item.key_words + item.value_words +
           (item.head->identity & ENTRY_IS_PADDED ? PADDING_WORDS : 0);
}

static struct map_item new_entry(const struct visit *visit, const struct map_key *key,
                                 uint32_t value_words, uint64_t state)
{
    uint64_t words = HEAD_WORDS + key->count + value_words;
    uint64_t offset = allocate(visit, words + (state & ENTRY_IS_PINNED ? PADDING_WORDS : 0));
    if (!offset)
        return (struct map_item){0};
    volatile uint64_t *to = visit->memory + offset;
    *to++ = entry_identity(key->count, key->bar, value_words) |
            (state & ENTRY_IS_PINNED ? ENTRY_IS_PADDED : 0);
    *to++ = state;
    for (uint64_t i = 0; i < key->count + value_words; i++)
        to[i] = i < key->count ? key->words[i] : 0;
    struct map_entry_head *head = (struct map_entry_head *)(visit->memory + offset);
    return (struct map_item){head,       head->words, head->words + key->count,
                             key->count, value_words, key->bar};
}

static void point_at(const struct visit *visit, uint64_t *slot, uint64_t hash, struct map_item item)
{
    script_change(visit->thread, slot,
                  hash >> 32 << 32 | (uint64_t)((uint64_t *)item.head - visit->memory));
}

static struct map_item insert(struct visit *visit, const struct map_key *key, uint64_t hash,
                              uint64_t *slot, uint32_t value_words, uint64_t state)
{
    struct stripe *stripe = visit->stripe;
    if (state & ENTRY_IS_PINNED ? key->map == MAP_OF_CALLS && stripe->entries >= MOST_PINNED_CALLS
                                : is_full(visit, key->map))
        return (struct map_item){0};
    if (!slot || (!*slot && 4 * (stripe->used_slots + 1) > 3 * visit->slot_count)) {
        if (!rebuild(visit))
            return (struct map_item){0};
        search(visit, key, hash, &slot);
    }
    struct map_item item = slot ? new_entry(visit, key, value_words, state) : (struct map_item){0};
    if (!item.head)
        return item;
    script_change(visit->thread, &stripe->entries, stripe->entries + 1);
    if (!*slot)
        script_change(visit->thread, &stripe->used_slots, stripe->used_slots + 1);
    point_at(visit, slot, hash, item);
    return item;
}

/* Finds or adds an entry and gives it the bits of `state`. One of another size is replaced. */
static struct map_item make(struct script_thread *thread, const struct map_key *key,
                            uint32_t value_words, uint64_t state)
{
    struct visit visit;
    uint64_t hash = hash_of(key), *slot;
    if (!begin_visit(&visit, thread, key->map, hash))
        return (struct map_item){0};
    struct map_item old = search(&visit, key, hash, &slot);
    if (!old.head)
        return insert(&visit, key, hash, slot, value_words, state);
    if (old.value_words == value_words) {
        /* A pinned entry that was deleted still has its last value. */
        for (uint32_t i = 0; (state & ~old.head->state & ENTRY_IS_PRESENT) && i < value_words; i++)
            script_change(thread, &old.value[i], 0);
        if (state & ~old.head->state)
            script_change(thread, &old.head->state, old.head->state | state);
        return old;
    }
    struct map_item item = new_entry(&visit, key, value_words, state);
    if (item.head) {
        point_at(&visit, slot, hash, item);
        release(&visit, old.head, words_of(old));
    }
    return item;
}

struct map_item store_make(struct script_thread *thread, const struct map_key *key,
                           uint32_t value_words)
{
    return make(thread, key, value_words, ENTRY_IS_PRESENT);
}

struct map_item store_pin(struct script_thread *thread, const struct map_key *key,
                          uint32_t value_words)
{
    return make(thread, key, value_words, ENTRY_IS_PINNED);
}

static struct map_item if_present(struct map_item item)
{
    return item.head && (item.head->state & ENTRY_IS_PRESENT) ? item : (struct map_item){0};
}

struct map_item store_find(struct script_thread *thread, const struct map_key *key)
{
    struct visit visit;
    uint64_t hash = hash_of(key), *slot;
    if (!begin_visit(&visit, thread, key->map, hash))
        return (struct map_item){0};
    return if_present(search(&visit, key, hash, &slot));
}

static void remove_entry(const struct visit *visit, uint64_t *slot, struct map_item item)
{
    script_change(visit->thread, slot, DELETED);
    script_change(visit->thread, &visit->stripe->entries, visit->stripe->entries - 1);
    release(visit, item.head, words_of(item));
}

void store_unpin(struct script_thread *thread, const struct map_key *key)
{
    struct visit visit;
    uint64_t hash = hash_of(key), *slot;
    if (!begin_visit(&visit, thread, key->map, hash))
        return;
    struct map_item item = search(&visit, key, hash, &slot);
    if (if_present(item).head)
        script_change(thread, &item.head->state, ENTRY_IS_PRESENT);
    else if (item.head)
        remove_entry(&visit, slot, item);
}

bool store_delete(struct script_thread *thread, const struct map_key *key)
{
    struct visit visit;
    uint64_t hash = hash_of(key), *slot;
    if (!begin_visit(&visit, thread, key->map, hash))
        return false;
    struct map_item item = if_present(search(&visit, key, hash, &slot));
    if (!item.head)
        return false;
    if (item.head->state & ENTRY_IS_PINNED)
        script_change(thread, &item.head->state, ENTRY_IS_PINNED);
    else
        remove_entry(&visit, slot, item);
    return true;
}

struct map_item store_next_of_any(struct script_thread *thread, uint16_t map, uint64_t *place)
{
    struct visit visit;
    for (; *place >> 32 < STORE_STRIPES && begin_visit(&visit, thread, map, *place >> 32);
         *place = ((*place >> 32) + 1) << 32) {
        while (visit.stripe->entries && (uint32_t)*place < visit.slot_count) {
            uint64_t content = visit.slots[(uint32_t)(*place)++];
            struct map_item item =
                content > DELETED ? item_at(&visit, (uint32_t)content) : (struct map_item){0};
            if (item.head)
                return item;
        }
    }
    return (struct map_item){0};
}

struct map_item store_next(struct script_thread *thread, uint16_t map, uint64_t *place)
{
    struct map_item item;
    do
        item = store_next_of_any(thread, map, place);
    while (item.head && !if_present(item).head);
    return item;
}

uint64_t store_count(struct script_thread *thread, uint16_t map)
{
    struct visit visit;
    uint64_t count = 0;
    for (uint64_t i = 0; i < STORE_STRIPES && begin_visit(&visit, thread, map, i); i++)
        count += visit.stripe->entries;
    return count;
}
