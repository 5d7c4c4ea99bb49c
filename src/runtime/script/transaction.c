/* One hit of a script's probe, as the transaction that runtime/script/thread.h describes. */
#include "runtime/ring.h"
#include "runtime/script/store.h"

#include <linux/futex.h>

/* How long a thread waits for the controller, and for another thread, before it drops the hit. */
#define CONTROLLER_PATIENCE_NS 2000000000
#define LOCK_PATIENCE_NS 500000000
#define SHORT_NAP_NS 50000

static uint64_t now_ns(const struct script_thread *thread)
{
    return script_clock_ns(thread->stores[0].header, raw_ticks());
}

/* False, at once, if the run is over. */
static bool nap(struct thread_block *block, uint64_t ns)
{
    const struct control *control = target_pointer(block->control);
    struct script_thread *thread = script_thread_of(block);
    if ((control->owner & CONTROL_OWNER_GONE) || (block->flags & BLOCK_IS_QUIET) ||
        thread->stores[0].header->is_closed)
        return false;
    thread->is_waiting = true;
    const uint64_t timeout[] = {0, ns < RUNTIME_WAIT_NS ? ns : RUNTIME_WAIT_NS};
    if (control->no_system_calls || !ns)
        raw_pause();
    else
        raw_system_call(__NR_futex, (uint64_t)&block->wake, FUTEX_WAIT, block->wake,
                        (uint64_t)timeout, 0, 0);
    __atomic_store_n(&thread->is_waiting, false, __ATOMIC_SEQ_CST);
    return true;
}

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

/* Only an owner that gets nowhere is given up on, and then by all who come after. */
static bool wait_for_lock(struct script_thread *thread, struct stripe *stripe)
{
    uint64_t turn = stripe->turn, start = now_ns(thread);
    while (stripe->owner && stripe->turn == turn) {
        uint64_t waited = now_ns(thread) - start;
        if (waited > LOCK_PATIENCE_NS)
            stripe->stuck_turn = turn;
        if ((turn && stripe->stuck_turn == turn) ||
            !nap(script_block_of(thread), waited < SHORT_NAP_NS / 16 ? 0 : waited / 4))
            return false;
    }
    /* Two hits that each want the other's lock must not come back in step. */
    for (uint64_t left = raw_ticks() >> 4 & 15; left; left--)
        raw_pause();
    return true;
}

static bool wait_for_cache(struct script_thread *thread)
{
    uint64_t start = now_ns(thread);
    while (thread->cache == thread->cache_in_use) {
        thread->wants_other_cache = true;
        if (now_ns(thread) - start > CONTROLLER_PATIENCE_NS)
            thread->stalled_cache = thread->cache_in_use;
        if (thread->stalled_cache == thread->cache_in_use ||
            !nap(script_block_of(thread), SHORT_NAP_NS))
            return false;
    }
    thread->stalled_cache = NULL;
    return true;
}

static bool ring_has_room(const struct thread_block *block, uint64_t size)
{
    return block_next_position(block) + record_size_with((uint32_t)size) <= block->limit;
}

static bool wait_for_ring(struct script_thread *thread, uint64_t size)
{
    struct thread_block *block = script_block_of(thread);
    uint64_t start = now_ns(thread);
    while (!ring_has_room(block, size)) {
        if (now_ns(thread) - start > CONTROLLER_PATIENCE_NS)
            thread->stalled_limit = block->limit;
        if (thread->stalled_limit == block->limit || (block->flags & BLOCK_IS_LOSSY) ||
            !nap(block, 4 * SHORT_NAP_NS))
            return false;
    }
    return true;
}

static bool wait_for_time(struct script_thread *thread)
{
    for (uint64_t now; (now = now_ns(thread)) < thread->wait_until;) {
        uint64_t left = thread->wait_until - now;
        /* A sleep lasts longer than it is asked to, so the last of the time is spent awake. */
        if (thread->stores[0].header->exit_status ||
            !nap(script_block_of(thread), left > 2 * SHORT_NAP_NS ? left - 2 * SHORT_NAP_NS : 0))
            return false;
    }
    return true;
}

/* So that a map is printed, or cleared, as it was when the script said so. */
static void wait_for_service(struct script_thread *thread)
{
    const struct store_header *header = thread->stores[0].header;
    const uint64_t start = now_ns(thread), before = thread->service_ns;
    for (uint64_t waited = 0; header->served_ns <= start && waited < CONTROLLER_PATIENCE_NS &&
                              !header->exit_status && nap(script_block_of(thread), SHORT_NAP_NS);) {
        waited = now_ns(thread) - start;
        thread->service_ns = before + waited;
    }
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
    unlock_all(thread);
    script_forget_hit(thread);
    const struct control *control = target_pointer(block->control);
    if ((wishes & WISH_SIGNAL) && !control->no_system_calls && !control->no_questions)
        raw_system_call(__NR_tkill, (uint64_t)raw_system_call(__NR_gettid, 0, 0, 0, 0, 0, 0),
                        thread->signal, 0, 0, 0, 0);
    if (wishes & WISH_SERVICE)
        wait_for_service(thread);
}

/* In place of the hit. */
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
    if (obstacle == OBSTACLE_FULL_RING ? !wait_for_ring(thread, size) : is_muted)
        thread->is_unusual = thread->is_muted = true;
    if (obstacle == OBSTACLE_FULL_RING ||
        (obstacle == OBSTACLE_LOCK ? wait_for_lock(thread, thread->busy_stripe)
                                   : wait_for_cache(thread)))
        return true;
    script_block_of(thread)->dropped[RECORD_SOURCE] += !thread->stores[0].header->is_closed;
    return false;
}

static OUT_OF_LINE void finish(struct script_thread *thread, const struct probe_site *site,
                               const struct script_task *task)
{
    for (uint32_t empty_caches = 0;;) {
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
