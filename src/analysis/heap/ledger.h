/* The inside of a struct heap, for the files that keep its accounts. */
#ifndef ANALYSIS_HEAP_LEDGER_H
#define ANALYSIS_HEAP_LEDGER_H

#include "analysis/heap/blocks.h"
#include "analysis/heap/heap.h"
#include "base/ranges.h"
#include "base/vector.h"

/* Counts are kept in fractions, since a sampled block stands for a number that is not whole. */
#define ONE_BLOCK 1024

struct weight {
    uint64_t count;
    uint64_t bytes;
};

struct site {
    struct weight allocated;
    struct weight live;
    struct weight abandoned; /* by processes that have ended */
    uint64_t temporary;
    uint64_t wasted_bytes;
    /* Its share at a peak is noted only before its next change, so a new peak costs nothing. */
    uint64_t peak_bytes;
    uint64_t peak_number;
    uint32_t stack;
};

/* What a site has beside that, if its blocks are descriptors or mappings. */
struct site_holdings {
    struct holding *newest; /* of a list of those that are live and have a name */
    char *abandoned_name;
    uint64_t reserved_bytes; /* live or abandoned */
};

struct process {
    struct blocks blocks;
    /*
     * A realloc is stamped at its end, by when another thread may have been given its old block.
     * By address: how many such reallocs are yet to be heard of, and that other thread.
     */
    struct map overtaken;
    struct ranges holdings; /* in place of `blocks`: see holdings.h */
    struct map closes;      /* by descriptor: the stacks of its latest close and opening */
    uint32_t pid;
    bool inherits;
};

struct thread {
    struct process *process;
    uint64_t latest_key;
};

struct recent_free {
    uint64_t key;
    uint32_t site;
    uint32_t pid;
};

struct heap {
    const struct catalog *catalog;
    enum resource resource;
    VECTOR(uint8_t) own_points;   /* whether each is of this resource, plus one */
    VECTOR(uint32_t) stack_sites; /* plus one */
    VECTOR(struct site) sites;
    VECTOR(struct site_holdings) site_holdings;
    VECTOR(struct thread) threads; /* by context */
    struct map processes;          /* by pid */
    struct recent_free *recent_frees;

    uint64_t collected; /* a count, in fractions as in a weight */
    uint64_t live_bytes;
    uint64_t peak_bytes;
    uint64_t peak_number;
    struct heap_summary summary;
    struct weight size_classes[HEAP_SIZE_CLASSES];
    struct heap_timeline timeline;
    uint64_t step_end;

    bool partial; /* some allocations are not seen */
    bool has_pools;
    VECTOR(struct heap_misuse) misuses;
    struct map misuse_index;
    struct map
        sweeps; /* by stack: the last descriptor that it closed in vain, and a run's length */
};

static inline void weight_add(struct weight *sum, struct weight weight)
{
    sum->count += weight.count;
    sum->bytes += weight.bytes;
}

static inline struct site *site_to_change(struct heap *heap, uint32_t index)
{
    struct site *site = &heap->sites.items[index];
    if (site->peak_number != heap->peak_number) {
        site->peak_number = heap->peak_number;
        site->peak_bytes = site->live.bytes;
    }
    return site;
}

static inline uint32_t site_of_stack(struct heap *heap, uint32_t stack)
{
    VECTOR_EXTEND(&heap->stack_sites, (size_t)stack + 1);
    if (UNLIKELY(!heap->stack_sites.items[stack])) {
        VECTOR_PUSH(&heap->sites, (struct site){.stack = stack});
        heap->stack_sites.items[stack] = (uint32_t)heap->sites.count;
    }
    return heap->stack_sites.items[stack] - 1;
}

/* Books a block of `size` bytes, which stands for `weight`. */
static inline struct site *ledger_add(struct heap *heap, uint32_t index, uint64_t size,
                                      struct weight weight, uint64_t time)
{
    struct site *site = site_to_change(heap, index);
    weight_add(&site->allocated, weight);
    weight_add(&site->live, weight);
    weight_add(&heap->size_classes[size ? 64 - __builtin_clzll(size) : 0], weight);
    heap->live_bytes += weight.bytes;

    uint64_t *step = &heap->timeline.bytes[heap->timeline.count - 1];
    *step = MAX(*step, heap->live_bytes);
    if (heap->live_bytes > heap->peak_bytes) {
        heap->peak_bytes = heap->live_bytes;
        heap->peak_number++;
        heap->summary.peak_time = time;
    }
    return site;
}

static inline struct site *ledger_subtract(struct heap *heap, uint32_t index, struct weight weight)
{
    struct site *site = site_to_change(heap, index);
    site->live.count -= weight.count;
    site->live.bytes -= weight.bytes;
    heap->live_bytes -= weight.bytes;
    return site;
}

static inline uint64_t misuse_identity(const struct heap_misuse *misuse)
{
    return (uint64_t)misuse->stack << 1 | misuse->is_double_free;
}

/* Counts it with the first of its kind from its stack. */
static inline void ledger_add_misuse(struct heap *heap, struct heap_misuse misuse)
{
    uint64_t identity = misuse_identity(&misuse);
    if (!map_get(&heap->misuse_index, identity)) {
        VECTOR_PUSH(&heap->misuses, misuse);
        map_put(&heap->misuse_index, identity, heap->misuses.count);
    }
    heap->misuses.items[map_get(&heap->misuse_index, identity) - 1].count++;
}

#endif
