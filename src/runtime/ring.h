/* Writing a record from a probe's C code. */
#ifndef RUNTIME_RING_H
#define RUNTIME_RING_H

#include "arch/inline.h"
#include "runtime/effect.h"
#include "runtime/stack_window.h"

#include <stdbool.h>

/*
 * The record is the hook's last commit, as runtime/effect.h has it.
 *
 * `data` must be readable up to the next multiple of RECORD_SIZE past its end. False if the record
 * was dropped.
 */
bool ring_write(struct thread_block *block, uint32_t word, const void *data, uint32_t size);

#define RING_MOST_CHANGES 4

/* The same with data, and with other words that the same commit changes. */
bool ring_write_changing(struct thread_block *block, uint32_t word, const void *data, uint32_t size,
                         const struct word_change *changes, unsigned count);

/*
 * Waits for the tracer to stop the thread and give it to each inner source's `answer`, after which
 * the hook runs again. Returns only if the controller has gone.
 */
void ring_for_tracer(struct thread_block *block);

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

static inline struct record record_now(const struct thread_block *block, uint32_t word)
{
    uint64_t ticks = raw_ticks();
    uint64_t sp = block->registers[SP_REGISTER] & ((1ULL << RECORD_PLACE_BITS) - 1);
    return (struct record){sp | ticks >> 32 << RECORD_PLACE_BITS, (uint32_t)ticks, word};
}

/* Stamps the record at `start`, whose data is in place up to `end`, and hands it to the reader. */
static inline void ring_commit(struct thread_block *block, uint32_t word, uint64_t start,
                               uint64_t end)
{
    block->claimed = end;
    *(struct record *)ring_at(block, start) = record_now(block, word);
    effect_commit(block, &(struct word_change){&block->head, end}, 1, true);
}

/* Where the next record's data goes, if so much fits there with no waiting or wrapping; or NULL. */
static inline uint8_t *ring_room_in_place(const struct thread_block *block, uint32_t size)
{
    uint64_t start = block_next_position(block);
    uint64_t room = record_size_with(size);
    if (start + room > block->limit || (start & block->mask) + room > block->mask)
        return NULL;
    return (uint8_t *)ring_at(block, start) + RECORD_SIZE + sizeof size;
}

static inline void ring_commit_in_place(struct thread_block *block, uint32_t word, uint8_t *data,
                                        uint32_t size)
{
    uint64_t start = block_next_position(block);
    ring_prefetch(block, start);
    __builtin_memcpy(data - sizeof size, &size, sizeof size);
    ring_commit(block, word | RECORD_HAS_DATA, start, start + record_size_with(size));
}

#endif
