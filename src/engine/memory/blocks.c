#include "engine/memory/blocks.h"

#include "base/page.h"
#include "process/sharing.h"

#include <errno.h>
#include <sys/mman.h>

static uint64_t ring_size_of(const struct slab_shape *shape, uint32_t index)
{
    if (index == shape->block_count)
        return 0;
    return index < shape->large_rings ? shape->large_ring_size : shape->ring_size;
}

static uint64_t ring_offset(const struct slab_shape *shape)
{
    return align_up(shape->counters_offset + shape->counter_capacity * sizeof(uint64_t), PAGE);
}

static size_t size_of(const struct slab_shape *shape)
{
    size_t size = PAGE;
    for (uint32_t i = 0; i <= shape->block_count; i++)
        size += ring_offset(shape) + ring_size_of(shape, i);
    return size;
}

static bool map_in_both(struct slab *slab, struct injection *injection, bool may_use_file)
{
    uint8_t *area = mmap(NULL, PAGE + slab->size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED)
        return false;
    slab->view = area + PAGE;
    return sharing_begin(injection, slab->view, slab->size, may_use_file, &slab->fd,
                         &slab->address);
}

static void lay_out_blocks(struct slab *slab)
{
    const struct slab_shape *shape = &slab->shape;
    size_t at = PAGE;
    for (uint32_t i = 0; i <= shape->block_count; i++) {
        slab->blocks[i] = (struct block){
            .header = (struct thread_block *)(slab->view + at),
            .address = {slab->address.value + at},
            .counters = (uint64_t *)(slab->view + at + shape->counters_offset),
            .ring = slab->view + at + ring_offset(shape),
            .ring_size = ring_size_of(shape, i),
            .slab = slab,
        };
        at += ring_offset(shape) + ring_size_of(shape, i);
    }
}

struct slab *slab_create(struct injection *injection, const struct slab_shape *shape,
                         bool may_use_file)
{
    struct slab *slab = NEW(struct slab);
    slab->shape = *shape;
    slab->fd = -1;
    slab->size = size_of(shape);
    slab->blocks = NEW_ARRAY(struct block, shape->block_count + 1);
    if (!map_in_both(slab, injection, may_use_file)) {
        int cause = errno;
        slab_free(slab);
        errno = cause;
        return NULL;
    }
    lay_out_blocks(slab);
    slab->blocks->header->self = slab->blocks->address.value;
    return slab;
}

void slab_free(struct slab *slab)
{
    for (uint32_t i = 0; i <= slab->shape.block_count; i++) {
        struct block *block = &slab->blocks[i];
        free(block->reported);
        free(block->frozen);
        if (block->given_away && !block->has_seats) {
            uint8_t *start = (uint8_t *)block->header + slab->shape.counters_offset;
            madvise(start, (size_t)(block->ring + block->ring_size - start), MADV_REMOVE);
        }
    }
    if (slab->view)
        munmap(slab->view - PAGE, PAGE + slab->size);
    cleanup_fd(&slab->fd);
    free(slab->blocks);
    free(slab);
}

bool slab_is_mapped(const struct slab *slab, const struct memory *memory)
{
    const struct block *block = slab_shared_block(slab);
    uint64_t self;
    return memory_read(memory, LIVE_ADDRESS(block->address.value + BLOCK_SELF), &self,
                       sizeof self) &&
           self == block->address.value;
}

bool slab_read_home(const struct memory *memory, struct live_address start,
                    struct live_address *home)
{
    if (!memory_read(memory, LIVE_ADDRESS(start.value + PAGE + BLOCK_SELF), home, sizeof *home))
        return false;
    home->value -= home->value ? PAGE : 0;
    return true;
}

static bool take(struct block *block)
{
    if (block->taken || block->given_away)
        return false;
    block->taken = block->used = true;
    return true;
}

struct block *slab_take(struct slab *slab)
{
    for (uint32_t i = 0; i < slab->shape.block_count; i++)
        if (!slab->blocks[i].has_seats && take(&slab->blocks[i]))
            return &slab->blocks[i];
    return NULL;
}

struct block *slab_take_for_seats(struct slab *slab)
{
    for (uint32_t i = slab->shape.block_count; i-- > 0;) {
        struct block *block = &slab->blocks[i];
        if ((block->has_seats || !block->used) && take(block)) {
            block->has_seats = true;
            return block;
        }
    }
    return NULL;
}

void block_reset(struct block *block, struct live_address control, uint32_t flags)
{
    struct thread_block fresh = {
        .limit = block->ring_size ? block->ring_size - RECORD_SIZE : 0,
        .ring = block->address.value + (uint64_t)(block->ring - (uint8_t *)block->header),
        .mask = block->ring_size ? block->ring_size - 1 : 0,
        .control = control.value,
        .self = block->address.value,
        .flags = flags,
        .fold_from = flags & (BLOCK_IS_SHARED | BLOCK_IS_SEAT) ? UINT64_MAX : 0,
        .lobby = block->header->lobby,
    };
    /* Each word is stored once, so that a child that is not traced never finds a null address. */
    uint64_t words[sizeof fresh / sizeof(uint64_t)];
    memcpy(words, &fresh, sizeof words);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        ((volatile uint64_t *)block->header)[i] = words[i];
}

/* A call whose entry was dropped loses its exit too; one whose exit was dropped is ended for it. */
uint64_t block_dropped_events(const struct block *block)
{
    const volatile uint64_t *dropped = block->header->dropped;
    return dropped[RECORD_POINT] + dropped[RECORD_SOURCE] + dropped[RECORD_ENTER_UNSEEN] +
           2 * (dropped[RECORD_ENTER] + dropped[RECORD_ENTER_OPEN]);
}
