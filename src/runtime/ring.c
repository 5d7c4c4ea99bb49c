#include "runtime/ring.h"

#include <asm/unistd.h>
#include <linux/futex.h>

static void mark_gap(struct thread_block *block)
{
    uint64_t start = block_next_position(block);
    if (block->gap == start)
        return;
    block->gap = start + RECORD_SIZE;
    ring_commit(block, RECORD_GAP, start, start + RECORD_SIZE);
}

static bool wait_for_room(struct thread_block *block, uint32_t word, uint64_t end)
{
    const struct control *control = target_pointer(block->control);
    while (!(control->owner & CONTROL_OWNER_GONE) && !(block->flags & BLOCK_IS_QUIET)) {
        if (block->flags & BLOCK_IS_LOSSY) {
            block->dropped[word & RECORD_KIND_MASK]++;
            mark_gap(block);
            return false;
        }
        uint32_t wake = block->wake;
        if (!block->waiting)
            block->wait_began = raw_ticks();
        __atomic_store_n(&block->waiting, 1, __ATOMIC_SEQ_CST);
        if (end <= block->limit) {
            block->waiting = 0;
            return true;
        }
        const uint64_t timeout[] = {0, RUNTIME_WAIT_NS};
        if (control->no_system_calls)
            raw_pause();
        else
            raw_system_call(__NR_futex, (uint64_t)&block->wake, FUTEX_WAIT, wake, (uint64_t)timeout,
                            0, 0);
    }
    return false;
}

static ALWAYS_INLINE void copy_data(struct thread_block *block, uint64_t head, uint64_t end,
                                    const void *data, uint32_t size)
{
    ring_prefetch(block, head);
    char *first = ring_at(block, head + RECORD_SIZE);
    __builtin_memcpy(first, &size, sizeof size);
    __builtin_memcpy(first + sizeof size, data, RECORD_SIZE - sizeof size);
    const char *from = (const char *)data + RECORD_SIZE - sizeof size;
    for (uint64_t at = head + 2 * RECORD_SIZE; at < end; at += RECORD_SIZE, from += RECORD_SIZE)
        __builtin_memcpy(ring_at(block, at), from, RECORD_SIZE);
}

bool ring_write(struct thread_block *block, uint32_t word, const void *data, uint32_t size)
{
    uint64_t head = block_next_position(block);
    uint64_t end = head + (size ? record_size_with(size) : RECORD_SIZE);
    if (end > block->limit && !wait_for_room(block, word, end))
        return false;
    if (size) {
        copy_data(block, head, end, data, size);
        word |= RECORD_HAS_DATA;
    }
    ring_commit(block, word, head, end);
    return true;
}

bool ring_write_changing(struct thread_block *block, uint32_t word, const void *data, uint32_t size,
                         const struct word_change *changes, unsigned count)
{
    uint64_t head = block_next_position(block), end = head + record_size_with(size);
    if (end > block->limit && !wait_for_room(block, word, end))
        return false;
    copy_data(block, head, end, data, size);
    block->claimed = end;
    *(struct record *)ring_at(block, head) = record_now(block, word | RECORD_HAS_DATA);
    struct word_change all[MOST_CHANGES];
    for (unsigned i = 0; i < count; i++)
        all[i] = changes[i];
    all[count] = (struct word_change){&block->head, end};
    effect_commit(block, all, count + 1, true);
    return true;
}

void ring_for_tracer(struct thread_block *block)
{
    struct control *control = target_pointer(block->control);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    while (!(control->owner & CONTROL_OWNER_GONE) && !(block->flags & BLOCK_IS_QUIET)) {
        block->request = true;
        control->doorbell = true;
        if (control->no_system_calls) {
            raw_pause();
            continue;
        }
        const uint64_t timeout[] = {0, RUNTIME_WAIT_NS};
        raw_system_call(__NR_futex, (uint64_t)&control->doorbell, FUTEX_WAKE, 1, 0, 0, 0);
        raw_system_call(__NR_futex, (uint64_t)&block->wake, FUTEX_WAIT, block->wake,
                        (uint64_t)timeout, 0, 0);
    }
}
