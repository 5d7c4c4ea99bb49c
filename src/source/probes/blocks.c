#include "source/probes/blocks.h"

#include "base/page.h"
#include "process/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    LARGEST_ERRNO = 4095
};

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

static bool failed(long result)
{
    if (result >= 0 || result < -LARGEST_ERRNO)
        return false;
    errno = (int)-result;
    return true;
}

/* Sealed, so that the target cannot make our own reads fault by shrinking it. */
static bool map_here(struct slab *slab, pid_t tid, long remote_fd)
{
    char name[PROC_PATH_SIZE / 2];
    (void)snprintf(name, sizeof name, "fd/%ld", remote_fd);
    slab->fd = proc_open_lasting(tid, name);
    if (slab->fd < 0 || ftruncate(slab->fd, (off_t)slab->size) != 0 ||
        fcntl(slab->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return false;
    uint8_t *area = mmap(NULL, PAGE + slab->size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED)
        return false;
    slab->view = area + PAGE;
    return mmap(slab->view, slab->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, slab->fd,
                0) != MAP_FAILED;
}

static bool map_in_both(struct slab *slab, struct injection *injection)
{
    struct live_address name = injection_text(injection, SLAB_NAME);
    long fd = INJECT(injection, SYS_memfd_create, name.value, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (failed(fd))
        return false;
    long address = map_here(slab, injection->tid, fd)
                       ? INJECT(injection, SYS_mmap, 0, slab->size, PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_NORESERVE, (uint64_t)fd, 0)
                       : -errno;
    INJECT(injection, SYS_close, (uint64_t)fd);
    slab->address.value = (uint64_t)address;
    return !failed(address);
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

struct slab *slab_create(struct injection *injection, const struct slab_shape *shape)
{
    struct slab *slab = NEW(struct slab);
    slab->shape = *shape;
    slab->fd = -1;
    slab->size = size_of(shape);
    slab->blocks = NEW_ARRAY(struct block, shape->block_count + 1);
    if (!map_in_both(slab, injection)) {
        int cause = errno;
        slab_free(slab);
        errno = cause;
        return NULL;
    }
    lay_out_blocks(slab);
    return slab;
}

void slab_free(struct slab *slab)
{
    for (uint32_t i = 0; i <= slab->shape.block_count; i++) {
        struct block *block = &slab->blocks[i];
        free(block->reported);
        if (block->given_away) {
            off_t start = (const uint8_t *)block->counters - slab->view;
            fallocate(slab->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start,
                      block->ring + block->ring_size - slab->view - start);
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

struct block *slab_take(struct slab *slab)
{
    for (uint32_t i = 0; i < slab->shape.block_count; i++) {
        struct block *block = &slab->blocks[i];
        if (block->taken || block->given_away)
            continue;
        block->taken = block->used = true;
        return block;
    }
    return NULL;
}

void block_reset(struct block *block, struct live_address control, uint32_t flags)
{
    *block->header = (struct thread_block){
        .limit = block->ring_size ? block->ring_size - RECORD_SIZE : 0,
        .ring = block->address.value + (uint64_t)(block->ring - (uint8_t *)block->header),
        .mask = block->ring_size ? block->ring_size - 1 : 0,
        .control = control.value,
        .self = block->address.value,
        .flags = flags,
        .interrupted = true,
    };
}

/* A call whose entry was dropped loses its exit too; one whose exit was dropped is ended for it. */
uint64_t block_dropped_events(const struct block *block)
{
    const volatile uint64_t *dropped = block->header->dropped;
    return dropped[RECORD_POINT] + dropped[RECORD_SOURCE] + dropped[RECORD_ENTER_UNSEEN] +
           2 * (dropped[RECORD_ENTER] + dropped[RECORD_ENTER_OPEN]);
}
