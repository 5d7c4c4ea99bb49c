/*
 * The accounting of one resource, over the events of ROLE_ALLOCATION. Memory grows with the live
 * blocks and the distinct stacks, never with the events. Everything may be read at any moment.
 * A descriptor counts as a block of one byte.
 */
#ifndef ANALYSIS_HEAP_HEAP_H
#define ANALYSIS_HEAP_HEAP_H

#include "stream/allocation.h"
#include "stream/event.h"

/* Class n holds the sizes of n bits. */
#define HEAP_SIZE_CLASSES 65
#define HEAP_TIMELINE_STEPS 256

struct heap;

/* If allocations were sampled, these are estimates for all of them. */
struct heap_row {
    uint32_t stack;
    uint64_t count;
    uint64_t bytes;
    uint64_t leaked_count; /* not freed so far */
    uint64_t leaked_bytes;
    uint64_t peak_bytes;     /* what it held when the whole heap was largest */
    uint64_t wasted_bytes;   /* what the kernel's allocators set aside beyond `bytes` */
    uint64_t temporary;      /* freed before their thread's next allocation */
    uint64_t reserved_bytes; /* the part of `leaked_bytes` that is mapped with PROT_NONE */
    /* What one of its leaked descriptors or mappings refers to, until the next event; or NULL. */
    const char *example;
};

struct heap_summary {
    struct heap_row all;
    uint64_t peak_time;
    uint64_t failed;       /* allocations that gave NULL */
    uint64_t unseen_frees; /* of blocks from before a fork or an attach, or whose event was lost */
    uint64_t needless_closes; /* that failed and are no misuse, as in a loop over all numbers */
    uint64_t collected;       /* of `all`: the allocations whose frees cannot be seen */
    uint64_t sample_bytes;    /* 0 if every allocation is counted */
};

struct heap_size_class {
    uint64_t low;
    uint64_t high; /* excluded */
    uint64_t count;
    uint64_t bytes;
};

/* The largest size of the heap within each step. */
struct heap_timeline {
    uint64_t start;
    uint64_t step_ns;
    size_t count;
    uint64_t bytes[HEAP_TIMELINE_STEPS];
};

/* The bad frees of one kind from one stack. */
struct heap_misuse {
    bool is_double_free; /* else the pointer was never allocated, or freed too long ago to tell */
    uint32_t stack;
    uint32_t allocation_stack; /* for a double free */
    uint32_t first_free_stack; /* the same, but known only of a descriptor */
    uint32_t context;          /* this and the pointer are of the first */
    uint64_t pointer;          /* or the descriptor */
    uint64_t count;
};

struct heap *heap_new(const struct catalog *catalog, enum resource resource);
void heap_free(struct heap *heap);

/* Each passes over the events of other resources; the first says false for one. */
bool heap_add(struct heap *heap, const struct event *event);
void heap_add_batch(struct heap *heap, const struct batch *batch);
/* From now on a free of an unknown block is no mistake of the program's. */
void heap_note_loss(struct heap *heap);

uint64_t heap_live_bytes(const struct heap *heap);
/* Known once it has had an event. */
bool heap_is_sampled(const struct heap *heap);

/* A row for each stack that allocated, in the order of their first allocations. */
size_t heap_row_count(const struct heap *heap);
struct heap_row heap_row(const struct heap *heap, size_t index);
void heap_row_add(struct heap_row *sum, const struct heap_row *row);

struct heap_summary heap_summary(const struct heap *heap);
struct heap_size_class heap_size_class(const struct heap *heap, unsigned index);
const struct heap_timeline *heap_timeline(const struct heap *heap);
const struct heap_misuse *heap_misuses(const struct heap *heap, size_t *count);

enum resource heap_resource(const struct heap *heap);
bool heap_is_of_kernel(const struct heap *heap);

bool catalog_has_kernel_heap(const struct catalog *catalog);
/* As -e names a resource that the catalog has. */
const char *heap_event_name(const struct catalog *catalog, enum resource resource);

#endif
