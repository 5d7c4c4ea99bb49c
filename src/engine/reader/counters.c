#include "engine/reader/counters.h"

enum {
    MOST_TOTALS = 16384
};

static bool is_done_for(const struct slab *slab)
{
    if (!slab->abandoned || slab->lanes)
        return false;
    for (uint32_t i = 0; i < slab->shape.block_count; i++)
        if (slab->blocks[i].taken)
            return false;
    return true;
}

bool harvest_has_leftovers(const struct harvest *harvest)
{
    VECTOR_EACH (slab, &harvest->slabs)
        if (is_done_for(*slab))
            return true;
    return false;
}

void harvest_begin(struct harvest *harvest, bool is_full_pass)
{
    harvest->under_way = true;
    harvest->is_full_pass = is_full_pass;
    harvest->slab = harvest->block = harvest->counter = 0;
}

/* Reading a page that the thread never touched would make it real. */
static bool find_touched(const struct block *block, uint32_t *from, uint32_t *to)
{
    const struct slab *slab = block->slab;
    if (slab->fd < 0)
        return true;
    off_t base = (const uint8_t *)block->counters - slab->view;
    off_t start = lseek(slab->fd, base + (off_t)(*from * sizeof(uint64_t)), SEEK_DATA);
    off_t end = start < 0 ? -1 : lseek(slab->fd, start, SEEK_HOLE);
    if (end < 0 || (uint64_t)(start - base) / sizeof(uint64_t) >= *to)
        return false;
    *from = (uint32_t)((uint64_t)(start - base) / sizeof(uint64_t));
    *to = (uint32_t)MIN((uint64_t)(end - base) / sizeof(uint64_t), *to);
    return true;
}

static uint64_t *copy_counters(const struct block *block)
{
    uint32_t end = block->slab->shape.counter_capacity;
    uint64_t *copy = NEW_ARRAY(uint64_t, end);
    for (uint32_t at = 0, to = end; at < end && find_touched(block, &at, &to); to = end)
        for (; at < to; at++)
            copy[at] = block->counters[at];
    return copy;
}

void counters_forget(struct slab *slab)
{
    for (uint32_t i = 0; i < slab->shape.block_count; i++)
        if (slab->blocks[i].used)
            slab->blocks[i].reported = copy_counters(&slab->blocks[i]);
}

void counters_freeze(struct block *block)
{
    block->frozen = copy_counters(block);
}

/* False if the totals filled up first. */
static bool read_block(struct harvest *harvest, struct block *block, uint32_t point_end,
                       uint64_t *unowned)
{
    uint32_t capacity = block->slab->shape.counter_capacity;
    uint32_t end = MIN(capacity, point_end);
    for (uint32_t to = end; harvest->counter < end && find_touched(block, &harvest->counter, &to);
         to = end) {
        if (!block->reported && !harvest->slab_is_done_for)
            block->reported = NEW_ARRAY(uint64_t, capacity);
        for (; harvest->counter < to; harvest->counter++) {
            uint32_t point = harvest->counter;
            uint64_t count = block->frozen ? block->frozen[point] : block->counters[point];
            uint64_t news = count - (block->reported ? block->reported[point] : 0);
            if (!news || !point)
                continue;
            if (harvest->totals.count == MOST_TOTALS)
                return false;
            if (block->reported)
                block->reported[point] = count;
            if (unowned)
                *unowned += news;
            else
                VECTOR_PUSH(&harvest->totals, (struct total){.point = point, .count = news});
        }
    }
    return true;
}

static bool read_slab(struct harvest *harvest, struct slab *slab, bool blocks_ran_out,
                      uint32_t point_end)
{
    for (; harvest->block < slab->shape.block_count; harvest->block++, harvest->counter = 0)
        if (slab->blocks[harvest->block].used &&
            !read_block(harvest, &slab->blocks[harvest->block], point_end, NULL))
            return false;
    struct block *shared = slab_shared_block(slab);
    if (blocks_ran_out && shared->used && harvest->slab_is_done_for) {
        read_block(harvest, shared, point_end, &harvest->lost);
        harvest->lost += block_dropped_events(shared);
    }
    return true;
}

void harvest_continue(struct harvest *harvest, const struct handover *handover,
                      const struct catalog *catalog)
{
    harvest->totals.count = 0;
    for (; harvest->slab < harvest->slabs.count; harvest->block = harvest->counter = 0) {
        struct slab **slab = &harvest->slabs.items[harvest->slab];
        if (!harvest->block && !harvest->counter)
            harvest->slab_is_done_for = is_done_for(*slab);
        if ((harvest->slab_is_done_for || harvest->is_full_pass) &&
            !read_slab(harvest, *slab, handover->blocks_ran_out, catalog_point_end(catalog)))
            return;
        if (harvest->slab_is_done_for) {
            slab_free(*slab);
            *slab = harvest->slabs.items[--harvest->slabs.count];
        } else {
            harvest->slab++;
        }
    }
    harvest->under_way = false;
}

void harvest_free(struct harvest *harvest)
{
    VECTOR_EACH (slab, &harvest->slabs)
        slab_free(*slab);
    VECTOR_FREE(&harvest->slabs);
    VECTOR_FREE(&harvest->totals);
}
