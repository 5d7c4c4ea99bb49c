#include "engine/memory/lane.h"

#include "arch/ticks.h"
#include "base/clock.h"

static void copy_to_ring(const struct block *block, uint64_t position, const void *data,
                         size_t size)
{
    uint64_t start = position & (block->ring_size - 1);
    size_t first = MIN(size, block->ring_size - start);
    memcpy(block->ring + start, data, first);
    memcpy(block->ring, (const uint8_t *)data + first, size - first);
}

static void commit_record(const struct block *block, uint32_t word, uint64_t start, uint64_t end)
{
    struct thread_block *header = block->header;
    header->claimed = end;
    uint64_t ticks = ticks_now();
    struct record record = {ticks >> 32 << RECORD_PLACE_BITS, (uint32_t)ticks, word};
    copy_to_ring(block, start, &record, sizeof record);
    __atomic_store_n(&header->head, end, __ATOMIC_RELEASE);
}

/* As the thread does when it drops a record itself. The limit leaves room for one gap. */
static void mark_gap(const struct block *block, uint64_t start, uint64_t limit)
{
    if (start > limit || block->header->gap == start)
        return;
    block->header->gap = start + RECORD_SIZE;
    commit_record(block, RECORD_GAP, start, start + RECORD_SIZE);
}

void lane_write_record(const struct lane *lane, uint32_t word, const void *data, uint32_t size,
                       const atomic_bool *must_stop)
{
    const struct block *block = lane->block;
    struct thread_block *header = block->header;
    const uint64_t start = block_next_position(header), end = start + record_size_with(size);
    /* The target can write to both. No wait would mend a head that is far beyond the limit. */
    for (uint64_t limit; end > (limit = header->limit); clock_sleep(100 * NS_PER_US)) {
        if (*must_stop)
            return;
        if ((header->flags & BLOCK_IS_LOSSY) || start > limit + RECORD_SIZE) {
            header->dropped[word & RECORD_KIND_MASK]++;
            return mark_gap(block, start, limit);
        }
    }
    copy_to_ring(block, start + RECORD_SIZE, &size, sizeof size);
    copy_to_ring(block, start + RECORD_SIZE + sizeof size, data, size);
    commit_record(block, word | RECORD_HAS_DATA, start, end);
}
