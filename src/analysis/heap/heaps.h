/* The accounts of a stream: one struct heap for each resource that it has. */
#ifndef ANALYSIS_HEAP_HEAPS_H
#define ANALYSIS_HEAP_HEAPS_H

#include "analysis/heap/heap.h"
#include "base/units.h"

/* All zero is none. */
struct heaps {
    struct heap *of[RESOURCE_COUNT]; /* NULL for those that the stream lacks */
    uint32_t type_end;               /* of the types that have been looked at */
};

#define HEAPS_EACH(heap, heaps)                                     \
    for (struct heap *const *heap##_slot = (heaps)->of, *(heap);    \
         heap##_slot < (heaps)->of + RESOURCE_COUNT; heap##_slot++) \
        if (((heap) = *heap##_slot))

/* Due before a batch's events are added. False if the stream has no such resource so far. */
bool heaps_begin_batch(struct heaps *heaps, const struct catalog *catalog,
                       const struct batch *batch);

/* The one that took the event, or NULL. */
static inline struct heap *heaps_add(const struct heaps *heaps, const struct event *event)
{
    HEAPS_EACH (heap, heaps)
        if (heap_add(heap, event))
            return heap;
    return NULL;
}

/* Both of those. */
void heaps_add_batch(struct heaps *heaps, const struct catalog *catalog, const struct batch *batch);
void heaps_free(struct heaps *heaps);

/* What the outputs call a resource and its parts. */
struct resource_words {
    const char *title;     /* "Heap" */
    const char *block;     /* "block" */
    const char *blocks;    /* "Blocks" */
    const char *allocated; /* "allocated" */
    const char *free;      /* "free" */
    const char *freed;     /* "freed" */
    const char *size;      /* "Heap size" */
};

const struct resource_words *resource_words(enum resource resource);

/* In a terminal, a row's example loses its middle beyond so many columns. */
#define EXAMPLE_WIDTH 60

/* The `unit` in JSON whose keys for bytes hold numbers of descriptors. */
#define DESCRIPTORS_UNIT "descriptors"

/* A `bytes` of the accounts, which for descriptors is their number. */
struct short_text resource_amount(enum resource resource, uint64_t amount);

/* "0x1234", or "descriptor 3". */
struct short_text misuse_subject(enum resource resource, const struct heap_misuse *misuse);

#endif
