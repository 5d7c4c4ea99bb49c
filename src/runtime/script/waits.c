#include "runtime/script/waits.h"

#include <linux/futex.h>

/* How long a thread waits for the controller, or for another thread, that makes no progress. */
#define PATIENCE_NS 2000000000
#define SHORT_NAP_NS 50000

static uint64_t now_ns(const struct script_thread *thread)
{
    return script_clock_ns(thread->stores[0].header, raw_ticks());
}

/* Sleeps for up to `ns`, or only pauses the CPU if that is 0. False, at once, if the run is over.
 */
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

/* Only an owner that gets nowhere is given up on, and then by all who come after. */
bool wait_for_lock(struct script_thread *thread, struct stripe *stripe)
{
    uint64_t turn = stripe->turn, start = now_ns(thread);
    while ((stripe->owner || stripe->is_wanted) && stripe->turn == turn) {
        uint64_t waited = now_ns(thread) - start;
        if (waited > PATIENCE_NS)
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

bool wait_for_cache(struct script_thread *thread)
{
    uint64_t start = now_ns(thread);
    while (thread->cache == thread->cache_in_use) {
        thread->wants_other_cache = true;
        if (now_ns(thread) - start > PATIENCE_NS)
            thread->stalled_cache = thread->cache_in_use;
        if (thread->stalled_cache == thread->cache_in_use ||
            !nap(script_block_of(thread), SHORT_NAP_NS))
            return false;
    }
    thread->stalled_cache = NULL;
    return true;
}

bool wait_for_ring(struct script_thread *thread, uint64_t size)
{
    struct thread_block *block = script_block_of(thread);
    uint64_t start = now_ns(thread);
    while (!ring_has_room(block, size)) {
        if (now_ns(thread) - start > PATIENCE_NS)
            thread->stalled_limit = block->limit;
        if (thread->stalled_limit == block->limit || (block->flags & BLOCK_IS_LOSSY) ||
            !nap(block, 4 * SHORT_NAP_NS))
            return false;
    }
    return true;
}

bool wait_for_time(struct script_thread *thread)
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

bool wait_for_service(struct script_thread *thread)
{
    const struct store_header *header = thread->stores[0].header;
    const uint64_t start = now_ns(thread), before = thread->service_ns;
    while (header->served_ns <= start && !header->exit_status &&
           nap(script_block_of(thread), SHORT_NAP_NS)) {
        thread->service_ns = before + now_ns(thread) - start;
        if (thread->service_ns - before > PATIENCE_NS)
            return header->served_ns > start;
    }
    return true;
}
