/* The tracepoints of the kernel's allocators, from which the event kernel-heap is made. */
#ifndef SOURCE_KERNEL_HEAP_TRACEPOINTS_H
#define SOURCE_KERNEL_HEAP_TRACEPOINTS_H

#include "source/kernel/events/event.h"
#include "stream/allocation.h"

struct heap_tracepoint {
    const char *name;
    uint32_t point;
    bool frees;
    bool is_of_pages;
    /* Each is NULL where the tracepoint has no such thing. */
    const struct tracepoint_field *block; /* an address, or the number of a page */
    const struct tracepoint_field *order, *requested, *allocated, *call_site;
};

/* What one hit says. */
struct heap_hit {
    struct allocation call; /* pages have their physical address */
    uint64_t call_site;     /* a return address in the slab allocator's caller, or 0 */
};

/* Adds an event for each, those of frees first, and the type of their events to the catalog. */
struct sonde_error *heap_tracepoints_add(struct event_list *list, struct catalog *catalog);

/* False for a hit that is no event: one for a block of no bytes, or a free of NULL. */
bool heap_tracepoint_read(const struct heap_tracepoint *tracepoint, struct cursor raw,
                          struct heap_hit *out);

/* Gives the kernel some time to free the blocks that it has left to RCU. */
void wait_for_deferred_frees(void);

#endif
