/* Writing a record from a probe's C code. */
#ifndef RUNTIME_RING_H
#define RUNTIME_RING_H

#include "arch/inline.h"
#include "runtime/layout.h"
#include "runtime/stack_window.h"

#include <stdbool.h>

/*
 * A signal makes the controller abandon the C code at any instruction. Before this call has
 * written its record, the hook then runs again from its start; afterwards it does not. So a hook
 * writes at most one record, as the last thing that it does.
 *
 * `data` must be readable up to the next multiple of RECORD_SIZE past its end. False if the record
 * was dropped.
 */
bool ring_write(struct thread_block *block, uint32_t word, const void *data, uint32_t size);

static inline void *ring_at(const struct thread_block *block, uint64_t position)
{
    return target_pointer(block->ring + (position & block->mask));
}

/* The controller has read the lines ahead, so stores to them would wait to get them back. */
static inline void ring_prefetch(const struct thread_block *block, uint64_t position)
{
    enum {
        CACHE_LINE = 64,
        DISTANCE = 8 * CACHE_LINE
    };
    const char *ahead = (const char *)ring_at(block, position) + DISTANCE;
    __builtin_prefetch(ahead, 1);
    __builtin_prefetch(ahead + CACHE_LINE, 1);
}

/* Stamps the record at the head, whose data is in place up to `end`, and hands it to the reader. */
static inline void ring_commit(struct thread_block *block, uint32_t word, uint64_t end)
{
    block->claimed = end;
    uint64_t ticks = raw_ticks();
    uint64_t sp = block->registers[SP_REGISTER] & ((1ULL << RECORD_PLACE_BITS) - 1);
    *(struct record *)ring_at(block, block->head) =
        (struct record){sp | ticks >> 32 << RECORD_PLACE_BITS, (uint32_t)ticks, word};
    __atomic_store_n(&block->head, end, __ATOMIC_RELEASE);
}

/* Where the next record's data goes, if so much fits there with no waiting or wrapping; or NULL. */
static inline uint8_t *ring_room_in_place(const struct thread_block *block, uint32_t size)
{
    uint64_t head = block->head;
    uint64_t room = record_size_with(size);
    if (head + room > block->limit || (head & block->mask) + room > block->mask)
        return NULL;
    return (uint8_t *)ring_at(block, head) + RECORD_SIZE + sizeof size;
}

static inline void ring_commit_in_place(struct thread_block *block, uint32_t word, uint8_t *data,
                                        uint32_t size)
{
    ring_prefetch(block, block->head);
    __builtin_memcpy(data - sizeof size, &size, sizeof size);
    ring_commit(block, word | RECORD_HAS_DATA, block->head + record_size_with(size));
}

#endif
