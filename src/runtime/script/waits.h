/*
 * What a thread of the target waits for. It holds no lock meanwhile, and has changed nothing that
 * is not committed. Each wait gives false if it was given up, or if the run has ended.
 */
#ifndef RUNTIME_SCRIPT_WAITS_H
#define RUNTIME_SCRIPT_WAITS_H

#include "runtime/ring.h"
#include "runtime/script/store.h"

static inline bool ring_has_room(const struct thread_block *block, uint64_t size)
{
    return block_next_position(block) + record_size_with((uint32_t)size) <= block->limit;
}

/* Until the stripe's present owner has let go of it. */
bool wait_for_lock(struct script_thread *thread, struct stripe *stripe);
/* Until the controller has given the thread its other cache. */
bool wait_for_cache(struct script_thread *thread);
/* Until the ring has room for a record with `size` bytes of data. */
bool wait_for_ring(struct script_thread *thread, uint64_t size);
/* Until the thread's `wait_until`, for delay(). */
bool wait_for_time(struct script_thread *thread);

/*
 * Until the controller has done the thread's actions, so that a map is printed or cleared as it was
 * when the script said so. True also if the run has ended, since no map changes after that.
 */
bool wait_for_service(struct script_thread *thread);

#endif
