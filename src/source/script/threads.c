#include "source/script/threads.h"

#include "arch/ticks.h"
#include "base/clock.h"
#include "engine/memory/lane.h"
#include "engine/plan/round.h"
#include "process/proc.h"
#include "process/sharing.h"
#include "source/script/renames.h"
#include "source/script/spaces.h"

#include <signal.h>

/* For a thread that is in a hit as the run ends. */
#define LAST_HIT_PATIENCE_NS (200 * NS_PER_MS)

#define RENAMES_MARK UINT64_MAX /* among those of a module */

struct sonde_error *script_share_store(struct inner_source *inner, struct injection *injection,
                                       struct live_address *out)
{
    struct machine *machine = script_source_of(inner)->machine;
    if (sharing_lend(injection, machine->shared_fd, machine_fit_store(machine, injection->tid),
                     out))
        return NULL;
    return error_from_errno("cannot share the script's maps with process %d", injection->tid);
}

void script_note_module(struct inner_source *inner, struct round *round, size_t module)
{
    struct script_source_state *source = script_source_of(inner);
    bool sees_renames =
        source->machine->script->asks_for_comm && script_watch_renames(round, module);
    if (sees_renames)
        map_put(&image_edit(round->image, module)->source_marks[INNER_SOURCE_SCRIPT], RENAMES_MARK,
                true);
    pthread_mutex_lock(&source->lock);
    VECTOR_EACH (each, &source->lanes)
        if (sees_renames && each->lane->image == round->image)
            script_thread_of(each->lane->block->header)->name.may_be_kept = true;
    script_note_load(source, round->image, module);
    pthread_mutex_unlock(&source->lock);
}

void script_begin_lane(struct inner_source *inner, const struct lane *lane)
{
    struct script_source_state *source = script_source_of(inner);
    const struct machine *machine = source->machine;
    struct script_thread *thread = script_thread_of(lane->block->header);
    if (thread->knows_calls)
        memset(thread->known_calls, 0, sizeof thread->known_calls);
    memset(thread, 0, offsetof(struct script_thread, limbo));
    thread->stores[0] = (struct script_store){map_value_pointer(lane->control->source_memory),
                                              machine->thread->stores[0].size};
    thread->cache = map_value_pointer(lane->block->address.value + SCRIPT_SLOT_OF(caches));
    thread->pid = (uint32_t)lane->strand->pid;
    thread->tid = (uint32_t)lane->strand->tid;
    thread->cgroup = machine->script->asks_for_cgroup ? proc_cgroup_id(lane->strand->pid) : 0;
    thread->random = hash_number(ticks_now());
    thread->most_turns = SCRIPT_MOST_TURNS;
    VECTOR_EACH (module, &lane->image->modules)
        thread->name.may_be_kept |=
            map_get(&(*module)->source_marks[INNER_SOURCE_SCRIPT], RENAMES_MARK);
    pthread_mutex_lock(&source->lock);
    thread->space = script_space_of(source, lane->image);
    VECTOR_PUSH(&source->lanes, (struct script_lane){.lane = lane});
    pthread_mutex_unlock(&source->lock);
}

/* Where we have a word of the thread's block or of the store. NULL for any other address. */
static volatile uint64_t *translate(const struct machine *machine, const struct lane *lane,
                                    const volatile void *address)
{
    struct shared_block block = block_shared(lane->block);
    uint64_t offset = (uintptr_t)address - block.address.value;
    if (offset < block.size)
        return (uint64_t *)block.header + offset / sizeof(uint64_t);
    offset = (uintptr_t)address - lane->control->source_memory;
    return offset < machine->thread->stores[0].size
               ? (uint64_t *)machine->shared + offset / sizeof(uint64_t)
               : NULL;
}

/* Does what follows a hit's commit, for a thread that will not get to it. */
static void finish_hit(struct script_source_state *source, const struct lane *lane)
{
    const struct script_thread *thread = script_thread_of(lane->block->header);
    struct store_header *shared = source->machine->shared;
    script_commit_exit(shared, thread->exit_status);
    for (int number = 1; thread->signals && number <= SCRIPT_LAST_SIGNAL; number++)
        if (thread->signals >> (number - 1) & 1)
            tgkill(lane->strand->pid, lane->strand->tid, number);
    if (!(thread->wishes & WISH_SERVICE) || script_has_ended(shared))
        return;
    uint64_t trouble = thread->service_spot | TROUBLE_LATE_ACTION;
    pthread_mutex_lock(&source->lock);
    map_put(&source->late_actions, trouble, map_get(&source->late_actions, trouble) + 1);
    pthread_mutex_unlock(&source->lock);
}

void script_settle_hit(struct inner_source *inner, const struct lane *lane, bool is_done)
{
    const struct machine *machine = script_source_of(inner)->machine;
    struct script_thread *thread = script_thread_of(lane->block->header);
    for (uint64_t i = is_done ? 0 : MIN(thread->change_count, SCRIPT_MOST_CHANGES); i-- > 0;) {
        volatile uint64_t *word = translate(machine, lane, thread->changes[i].word);
        if (word)
            *word = thread->changes[i].value;
    }
    thread->change_count = 0;
    if (is_done)
        finish_hit(script_source_of(inner), lane);
    _Static_assert(offsetof(struct stripe, owner) == 0, "a stripe starts with its owner");
    for (uint64_t i = MIN(thread->lock_count, SCRIPT_MOST_LOCKS); i-- > 0;) {
        volatile uint64_t *owner = translate(machine, lane, thread->locks[i]);
        if (owner && *owner == thread->tid)
            __atomic_store_n(owner, 0, __ATOMIC_RELEASE);
    }
    thread->lock_count = 0;
    thread->is_waiting = false;
    thread->hit_ns = 0;
    script_forget_hit(thread);
}

static bool is_any_in_hit(struct script_source_state *source)
{
    bool any = false;
    pthread_mutex_lock(&source->lock);
    VECTOR_EACH (each, &source->lanes)
        any |= !each->lane->ended_ticks && each->lane->block->header->hook_state &&
               !script_thread_of(each->lane->block->header)->is_waiting;
    pthread_mutex_unlock(&source->lock);
    return any;
}

/* So that what has been printed and what has been added up end at the same hit. */
void script_close_window(struct inner_source *inner)
{
    struct script_source_state *source = script_source_of(inner);
    source->machine->shared->is_closed = true;
    uint64_t deadline = clock_now() + LAST_HIT_PATIENCE_NS;
    do
        clock_sleep(40 * NS_PER_US);
    while (is_any_in_hit(source) && clock_now() < deadline);
}

/* An exec gives a thread another lane, in which it may have the same entries already. */
static bool lives_on(const struct script_source_state *source, uint32_t tid)
{
    VECTOR_EACH (each, &source->lanes)
        if (script_thread_of(each->lane->block->header)->tid == tid)
            return true;
    return false;
}

static void unpin_entries(struct script_source_state *source, const struct script_thread *thread)
{
    struct machine *machine = source->machine;
    const uint64_t tid = thread->tid;
    VECTOR_EACH (item, &machine->script->maps) {
        const struct script_map *map = *item;
        if (!map->is_by_thread || !thread->own_entries[map->own_index])
            continue;
        machine_lock(machine, map->number);
        pthread_mutex_lock(&source->lock);
        if (!lives_on(source, (uint32_t)tid))
            store_unpin(machine->thread, &(struct map_key){map->number, 0, 1, &tid});
        pthread_mutex_unlock(&source->lock);
        machine_unlock(machine, map->number);
    }
}

void script_end_lane(struct inner_source *inner, const struct lane *lane)
{
    struct script_source_state *source = script_source_of(inner);
    pthread_mutex_lock(&source->lock);
    for (size_t i = source->lanes.count; i-- > 0;)
        if (source->lanes.items[i].lane == lane)
            source->lanes.items[i] = source->lanes.items[--source->lanes.count];
    MAP_EACH (entry, &source->late_actions)
        machine_count_trouble(source->machine, (uint32_t)entry->key, entry->value);
    map_free(&source->late_actions);
    pthread_mutex_unlock(&source->lock);
    script_source_empty_caches(source, lane);
    source->has_let_go = lane->block->given_away;
    if (!source->has_let_go)
        unpin_entries(source, script_thread_of(lane->block->header));
}
