/* One hit of a script's probe, as the transaction that runtime/script/thread.h describes. */
#include "runtime/script/waits.h"

static void unlock_all(struct script_thread *thread)
{
    for (uint64_t i = 0; i < thread->lock_count; i++)
        if (thread->locks[i]->owner == thread->tid)
            __atomic_store_n(&thread->locks[i]->owner, 0, __ATOMIC_RELEASE);
    thread->lock_count = 0;
}

static void undo(struct script_thread *thread)
{
    for (uint64_t count = thread->change_count; count; thread->change_count = --count)
        *thread->changes[count - 1].word = thread->changes[count - 1].value;
    unlock_all(thread);
    script_forget_hit(thread);
}

static void commit(struct script_thread *thread, const struct probe_site *site)
{
    struct thread_block *block = script_block_of(thread);
    const uint8_t wishes = thread->wishes;
    if (wishes & WISH_ERRNO)
        *(volatile int *)target_pointer(thread->errno_address) = (int)thread->errno_value;
    if (wishes & WISH_REAL_RETURN)
        guarded_set_real_result(thread->result);
    if (wishes & WISH_RETURN)
        effect_return(block, thread->result);
    if (thread->actions_size)
        ring_write(block, site->word, probe_scratch_of(block)->record,
                   (uint32_t)thread->actions_size);
    block->hook_state |= HOOK_IS_DONE;
    thread->change_count = 0;
    script_commit_exit(thread->stores[0].header, thread->exit_status);
    unlock_all(thread);
    if ((wishes & WISH_SERVICE) && wait_for_service(thread))
        thread->wishes = 0;
    /* The tracer sends the signals, and counts a service that came too late. */
    if (thread->signals || (thread->wishes & WISH_SERVICE))
        ring_for_tracer(block);
    script_forget_hit(thread);
}

/* Counts a trouble in place of the hit, which is undone. */
static void count_trouble(struct script_thread *thread, uint32_t trouble)
{
    do {
        undo(thread);
        thread->cache_in_use = thread->cache;
        script_count_trouble(thread, trouble);
    } while (thread->obstacle && wait_for_cache(thread));
    if (thread->obstacle)
        script_block_of(thread)->dropped[RECORD_SOURCE]++;
}

/* Undoes the hit, and gives whether to try it again. */
static bool overcome(struct script_thread *thread, const struct script_task *task,
                     uint32_t *empty_caches)
{
    enum script_obstacle obstacle = thread->obstacle;
    const uint64_t size = thread->actions_size;
    const uint32_t spot =
        thread->obstacle_spot ? thread->obstacle_spot : task->clause << SPOT_SHIFT;
    const bool is_muted = thread->is_muted;
    undo(thread);
    /* A hit that fills an empty cache by itself would never end. */
    if (obstacle == OBSTACLE_FULL_CACHE && ++*empty_caches > 1)
        obstacle = OBSTACLE_LIMIT;
    if (obstacle == OBSTACLE_LIMIT) {
        count_trouble(thread, spot | TROUBLE_TOO_LONG);
        thread->stores[0].header->is_off[task->clause] = true;
        return false;
    }
    if (obstacle == OBSTACLE_UNKNOWN_TAIL) {
        ring_for_tracer(script_block_of(thread));
        return false;
    }
    if (obstacle == OBSTACLE_DELAY)
        return wait_for_time(thread);
    /* If the ring stays full, the hit runs again without its output, and still changes maps. */
    if (obstacle == OBSTACLE_FULL_RING ? !wait_for_ring(thread, size) : is_muted)
        thread->is_unusual = thread->is_muted = true;
    if (obstacle == OBSTACLE_FULL_RING ||
        (obstacle == OBSTACLE_LOCK ? wait_for_lock(thread, thread->busy_stripe)
                                   : wait_for_cache(thread)))
        return true;
    script_block_of(thread)->dropped[RECORD_SOURCE] += !thread->stores[0].header->is_closed;
    return false;
}

/* For a hit that was unusual: tries it until it meets no obstacle, and commits it. */
static OUT_OF_LINE void finish(struct script_thread *thread, const struct probe_site *site,
                               const struct script_task *task)
{
    for (uint32_t empty_caches = 0;;) {
        /* It may have seen what the hit that called exit() did, and so comes after the end. */
        if (thread->stores[0].header->exit_status)
            return undo(thread);
        if (thread->actions_size && !ring_has_room(script_block_of(thread), thread->actions_size))
            script_obstruct(thread, OBSTACLE_FULL_RING);
        if (!thread->obstacle)
            store_empty_limbo(thread);
        if (!thread->obstacle || !overcome(thread, task, &empty_caches))
            break;
        thread->cache_in_use = thread->cache;
        script_interpret(thread, site, task);
    }
    commit(thread, site);
}

static void run_hit(struct thread_block *block, const struct probe_site *site)
{
    struct script_thread *thread = script_thread_of(block);
    const struct script_task *task = (const struct script_task *)(site + 1);
    const struct store_header *header = thread->stores[0].header;
    if (UNLIKELY(script_has_ended(header)))
        return;
    if (UNLIKELY(!thread->tid))
        thread->tid = (uint32_t)block->claimant;
    thread->cache_in_use = thread->cache;
    if (UNLIKELY(header->is_off[task->clause])) {
        count_trouble(thread, task->clause << SPOT_SHIFT | TROUBLE_SWITCHED_OFF);
        return commit(thread, site);
    }
    script_interpret(thread, site, task);
    if (thread->is_unusual)
        return finish(thread, site, task);
    block->hook_state = HOOK_HAS_BEGUN | HOOK_IS_DONE;
    thread->change_count = 0;
}

void script_hook(struct thread_block *block, const struct probe_site *site)
{
    run_hit(block, site);
    script_thread_of(block)->hit_ns = 0;
}
