/*
 * The controller's side of each struct script_cache. It tells a thread to use its other cache, and
 * empties the first once the thread cannot be in a hit that began before.
 */
#include "arch/ticks.h"
#include "base/clock.h"
#include "engine/memory/lane.h"
#include "source/script/source.h"

#include <sched.h>

/* In ticks: by then a thread's note that it has begun a hit is certain to be seen. */
#define STORE_DELAY 100000
/* For a thread that has lost its CPU in a hit. What it has added is not lost if this runs out. */
#define GATHERING_PATIENCE_NS (200 * NS_PER_MS)
#define LONGEST_RELIEF_NS (5 * NS_PER_MS)

static struct script_thread *thread_of(const struct lane *lane)
{
    return script_thread_of(lane->block->header);
}

static void add_entry(struct machine *machine, uint64_t identity, const uint64_t *entry)
{
    uint16_t number = cache_entry_map(identity);
    uint64_t count = entry[1];
    if (number == MAP_OF_TROUBLES && cache_entry_key_words(identity))
        return machine_count_trouble(machine, (uint32_t)entry[CACHE_ENTRY_HEAD], count);
    const struct script_map *map = script_map_numbered(machine->script, number);
    if (!map || !map->is_cached)
        return;
    struct map_key key = {number, cache_entry_bar(identity), cache_entry_key_words(identity),
                          entry + CACHE_ENTRY_HEAD};
    struct map_item item = store_make(machine->thread, &key, map->kind == MAP_PLAIN ? 1 : 2);
    if (item.head)
        store_add(machine->thread, item, cache_entry_addition(identity), count, entry[2]);
    else
        machine_count_trouble(machine, map->spot | TROUBLE_FULL_MAP, count);
}

static void empty_cache(struct machine *machine, struct script_cache *cache)
{
    const uint64_t used = MIN(__atomic_load_n(&cache->used, __ATOMIC_ACQUIRE), CACHE_WORDS);
    for (uint64_t at = 0, end; at < used; at = end) {
        uint64_t identity = __atomic_load_n(&cache->words[at], __ATOMIC_RELAXED);
        end = at + CACHE_ENTRY_HEAD + cache_entry_key_words(identity);
        if (end <= used && cache->words[at + 1])
            add_entry(machine, identity, cache->words + at);
    }
    if (used)
        memset(cache->slots, 0, sizeof cache->slots);
    cache->used = cache->entries = 0;
}

/* The address of one of a lane's caches in the target. */
static struct script_cache *address_of_cache(const struct lane *lane, unsigned index)
{
    return map_value_pointer(lane->block->address.value + SCRIPT_SLOT_OF(caches) +
                             index * sizeof(struct script_cache));
}

static void begin_switch(struct script_lane *each)
{
    struct script_thread *thread = thread_of(each->lane);
    if (each->is_switching || !thread->caches[each->cache].used)
        return;
    each->cache ^= 1;
    each->is_switching = true;
    thread->wants_other_cache = false;
    __atomic_store_n(&thread->cache, address_of_cache(each->lane, each->cache), __ATOMIC_SEQ_CST);
    each->switched_at = ticks_now();
}

/* Empties the old cache if the thread has left it. Gives whether the switch is still under way. */
static bool continue_switch(struct machine *machine, struct script_lane *each)
{
    if (!each->is_switching)
        return false;
    struct script_thread *thread = thread_of(each->lane);
    bool has_waited = ticks_now() - each->switched_at > STORE_DELAY;
    if (thread->cache_in_use != address_of_cache(each->lane, each->cache) && !thread->is_waiting &&
        !(has_waited && !each->lane->block->header->hook_state && !thread->change_count))
        return true;
    empty_cache(machine, &thread->caches[each->cache ^ 1]);
    thread->stalled_cache = NULL;
    return each->is_switching = false;
}

/*
 * Carries on the switches of all lanes, and if `begins` starts new ones: for all, or for those that
 * have asked. Gives whether any is still under way. Only this thread removes lanes, so an index
 * stays good while the source is unlocked.
 */
static bool switch_caches(struct script_source_state *source, bool of_all, bool begins)
{
    bool is_pending = false;
    pthread_mutex_lock(&source->lock);
    for (size_t i = 0; i < source->lanes.count; i++) {
        struct script_lane each = source->lanes.items[i];
        bool wants = of_all || thread_of(each.lane)->wants_other_cache;
        if (!each.is_switching && !(begins && wants))
            continue;
        pthread_mutex_unlock(&source->lock);
        if (begins && wants && !continue_switch(source->machine, &each))
            begin_switch(&each);
        is_pending |= continue_switch(source->machine, &each) ||
                      (!of_all && thread_of(each.lane)->wants_other_cache &&
                       thread_of(each.lane)->caches[each.cache].used);
        pthread_mutex_lock(&source->lock);
        source->lanes.items[i] = each;
    }
    pthread_mutex_unlock(&source->lock);
    return is_pending;
}

static void finish_switches(struct script_source_state *source, uint64_t deadline)
{
    while (switch_caches(source, true, false) && clock_now() < deadline)
        clock_sleep(20 * NS_PER_US);
}

void script_source_gather(struct script_source_state *source)
{
    script_source_gather_threads(source);
    if (source->machine->partner)
        source->machine->partner->gather(source->machine->partner);
}

void script_source_gather_threads(struct script_source_state *source)
{
    uint64_t deadline = clock_now() + GATHERING_PATIENCE_NS;
    finish_switches(source, deadline);
    if (switch_caches(source, true, true))
        finish_switches(source, deadline);
}

void script_source_relieve(struct script_source_state *source)
{
    for (uint64_t start = clock_now();
         switch_caches(source, false, true) && clock_now() - start < LONGEST_RELIEF_NS;)
        sched_yield();
}

void script_source_empty_caches(struct script_source_state *source, const struct lane *lane)
{
    for (size_t i = 0; i < COUNT_OF(thread_of(lane)->caches); i++)
        empty_cache(source->machine, &thread_of(lane)->caches[i]);
}
