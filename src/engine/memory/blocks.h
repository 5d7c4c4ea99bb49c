/*
 * The memory that threads share with the controller. It comes in slabs of blocks, which a process
 * and its forks all have at the same address, so that a new thread rarely needs a system call.
 * The tracer makes slabs and takes blocks; the reader gives blocks back and frees slabs.
 */
#ifndef ENGINE_MEMORY_BLOCKS_H
#define ENGINE_MEMORY_BLOCKS_H

#include "arch/runtime.h"
#include "process/inject.h"
#include "runtime/layout.h"

#include <stdatomic.h>

struct block {
    struct thread_block *header;
    struct live_address address;
    const volatile uint64_t *counters;
    uint64_t *reported; /* the counters as the reader last saw them */
    uint64_t *frozen;   /* and as they were when the run ended, if its thread went on */
    uint8_t *ring;
    uint64_t ring_size;
    struct slab *slab;
    atomic_bool taken;
    atomic_bool used;
    bool given_away; /* to a thread that was let go */
    bool has_seats;  /* in its ring, for good: a thread that is not traced may be on one */
    /* The reader's: it has written to the jumps of the block's fold_index, for this generation. */
    bool has_jumps;
    uint32_t jumps_generation;
};

static inline struct shared_block block_shared(const struct block *block)
{
    uint64_t size = (uint64_t)(block->ring - (uint8_t *)block->header) + block->ring_size;
    return (struct shared_block){block->header, block->address, size};
}

struct slab_shape {
    uint32_t block_count;
    uint32_t counters_offset;
    bool has_folds;
    uint32_t counter_capacity;
    uint64_t ring_size;
    uint32_t large_rings; /* the first so many blocks have `large_ring_size` instead */
    uint64_t large_ring_size;
};

struct slab {
    struct slab_shape shape;
    int fd; /* -1 if it has no file */
    uint8_t *view;
    size_t size;
    struct live_address address;
    struct block *blocks;  /* and after them, one that threads without their own can share */
    unsigned processes;    /* that have it mapped */
    atomic_bool abandoned; /* by all of them */
    atomic_uint lanes;     /* that use its control, though their blocks may be in later slabs */
};

/* Maps a new slab into the thread's process and our own. NULL, with errno set, on failure. */
struct slab *slab_create(struct injection *injection, const struct slab_shape *shape,
                         bool may_use_file);
/* The target keeps its mapping, but not the memory behind it. */
void slab_free(struct slab *slab);

/* Only that of a process's first slab is used. */
static inline struct control *slab_control(const struct slab *slab)
{
    return (struct control *)slab->view;
}

/* The word just before the control page, private to us, for the kernel's list of robust futexes. */
static inline void **slab_robust_link(const struct slab *slab)
{
    return (void **)slab->view - 1;
}

static inline struct block *slab_shared_block(const struct slab *slab)
{
    return &slab->blocks[slab->shape.block_count];
}

/* Whether a process has the slab: a fork may have come just before it was mapped. */
bool slab_is_mapped(const struct slab *slab, const struct memory *memory);

/* Of a slab that a process has at `start`: where its target has it, or 0 if it is unfinished. */
bool slab_read_home(const struct memory *memory, struct live_address start,
                    struct live_address *home);

/* A free block, or NULL. */
struct block *slab_take(struct slab *slab);
/* The same for a lobby: one that no thread has ever had, and with a small ring if possible. */
struct block *slab_take_for_seats(struct slab *slab);
/* Empties its ring. `control` is the address of the process's control page. */
void block_reset(struct block *block, struct live_address control, uint32_t flags);
uint64_t block_dropped_events(const struct block *block);

#endif
