/* The payload of an event whose type has ROLE_ALLOCATION. */
#ifndef STREAM_ALLOCATION_H
#define STREAM_ALLOCATION_H

#include "stream/value.h"

#define HEAP_EVENT "heap"
#define KERNEL_HEAP_EVENT "kernel-heap"

/* On average one allocation was kept in this many bytes. Unset if all were. */
#define PROPERTY_HEAP_SAMPLE_BYTES "heap_sample_bytes"
#define PROPERTY_HEAP_FILTER "heap_filter"
/* Set, to the reason, if some allocations are left out while their frees may not be. */
#define PROPERTY_HEAP_PARTIAL "heap_partial"
/* An allocator may take memory unseen, as a program's own operator new does, and free it in sight.
 */
#define PROPERTY_HEAP_POOLS "heap_pools"
/* Only a later part of the run is read, so every process may free blocks from before it. */
#define PROPERTY_HEAP_BEGINS_LATE "heap_begins_late"
/* Set if the blocks are the kernel's. The other two are numbers, known at the end of such a run. */
#define PROPERTY_HEAP_OF_KERNEL "heap_of_kernel"
/* Of the pages that the slab allocator took, which are no events, since its blocks are. */
#define PROPERTY_HEAP_SLAB_BYTES "heap_slab_bytes"
/* The frees that were known only when their block's address was given out again. */
#define PROPERTY_HEAP_UNREPORTED_FREES "heap_unreported_frees"

/* Recordings hold these numbers, as that of the field `op`. */
enum heap_action {
    HEAP_ALLOCATE,
    HEAP_FREE,
    HEAP_REALLOCATE,
    HEAP_INHERIT, /* the process has blocks from before a fork or an attach */
    HEAP_EXIT,    /* its blocks are gone, by exit or exec */
};

/* Added to the action for a program's own allocator, whose blocks may lie inside malloc's. */
#define HEAP_OWN_ALLOCATOR 8
/* Added for the kernel's allocators, whose events have `allocated` in place of `old_ptr`. */
#define HEAP_KERNEL_ALLOCATOR 16

struct allocation {
    uint64_t pointer; /* 0 if an allocation failed */
    uint64_t size;
    uint64_t old_pointer;
    uint64_t allocated; /* the bytes that were set aside for it; 0 if that is not known */
    uint8_t action;
    bool own_allocator;
};

/* The field `op`. It is the same for every call of a function, so a source makes it once. */
void allocation_write_op(struct buffer *payload, const char *name, enum heap_action action,
                         bool own_allocator);

#define ALLOCATION_MAX_REST (3 * (1 + VARINT_MAX_SIZE))

/* The other fields. Returns the end of what it wrote. */
static inline uint8_t *allocation_write_rest(uint8_t *to, const struct allocation *allocation)
{
    *to++ = VALUE_HEX;
    to = varint_write_address(to, allocation->pointer);
    if (allocation->action == HEAP_FREE)
        return to;
    *to++ = VALUE_UNSIGNED;
    to = varint_write(to, allocation->size);
    if (allocation->action == HEAP_ALLOCATE)
        return to;
    *to++ = VALUE_HEX;
    return varint_write_address(to, allocation->old_pointer);
}

/* The fields op, ptr, size and allocated. */
void allocation_write_of_kernel(struct buffer *payload, const char *name,
                                const struct allocation *allocation);

/* False for a payload of another shape. */
bool allocation_read(const uint8_t *payload, size_t size, struct allocation *out);

#endif
