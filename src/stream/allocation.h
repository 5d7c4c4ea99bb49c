/* The payload of an event whose type has ROLE_ALLOCATION. */
#ifndef STREAM_ALLOCATION_H
#define STREAM_ALLOCATION_H

#include "stream/catalog.h"
#include "stream/value.h"

#define HEAP_EVENT "heap"
#define KERNEL_HEAP_EVENT "kernel-heap"
#define DESCRIPTORS_EVENT "fds"
#define MAPPINGS_EVENT "mmap"

/* What is allocated. Each has accounts and a report of its own. */
enum resource {
    RESOURCE_HEAP, /* a program's or the kernel's */
    RESOURCE_DESCRIPTORS,
    RESOURCE_MAPPINGS,
    RESOURCE_COUNT,
};

/* Given the name of a type of ROLE_ALLOCATION. */
enum resource resource_of_event(const char *name);
const char *resource_event(enum resource resource);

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
/*
 * "BYTES PID": the most by which one process's private resident memory has grown, at any time and
 * at the end of a run that it has outlived. Unset if that is little.
 */
#define PROPERTY_HEAP_RESIDENT_PEAK "heap_resident_peak"
#define PROPERTY_HEAP_RESIDENT_END "heap_resident_end"

/* Recordings hold these numbers, as that of the field `op`. */
enum heap_action {
    HEAP_ALLOCATE,
    HEAP_FREE,
    HEAP_REALLOCATE,
    HEAP_INHERIT,   /* the process has blocks from before a fork or an attach */
    HEAP_EXIT,      /* its blocks are gone, by exit or exec */
    HEAP_CHANGE,    /* a mapping has another protection, or a descriptor another name */
    HEAP_COLLECTED, /* an allocation that a garbage collector will free unseen; it has no `ptr` */
};

static inline bool action_allocates(enum heap_action action)
{
    return action == HEAP_ALLOCATE || action == HEAP_REALLOCATE || action == HEAP_COLLECTED;
}

static inline bool action_is_of_process(enum heap_action action)
{
    return action == HEAP_INHERIT || action == HEAP_EXIT;
}

/* Added to the action for a program's own allocator, whose blocks may lie inside malloc's. */
#define HEAP_OWN_ALLOCATOR 8
/* Added for the kernel's allocators, whose events have `allocated` in place of `old_ptr`. */
#define HEAP_KERNEL_ALLOCATOR 16
/* Added for the other resources, whose fields are those of holding_event_type. */
#define HEAP_OF_DESCRIPTORS 32
#define HEAP_OF_MAPPINGS 64

struct allocation {
    uint64_t pointer; /* 0 if an allocation failed */
    uint64_t size;
    uint64_t old_pointer;
    uint64_t allocated; /* the bytes that were set aside for it; 0 if that is not known */
    uint8_t action;
    bool own_allocator;

    /* Only of descriptors and mappings. A descriptor is a block of size 1 at its key. */
    uint8_t resource;
    bool has_failed;
    bool is_reserved; /* its pages cannot be used */
    uint64_t old_size;
    const char *name; /* inside the payload, and not ended by NUL */
    size_t name_length;
};

/* No block lies at 0, and descriptor 0 is one like any other. */
static inline uint64_t descriptor_of_key(uint64_t key)
{
    return key - 1;
}

/* What a system call has done to one descriptor, or to one range of pages. */
struct holding_event {
    enum heap_action action;
    uint64_t place; /* the descriptor, or the address */
    uint64_t size;
    uint64_t old_place, old_size;
    uint32_t protection;
    const char *path; /* or NULL */
    int error;        /* an errno, or 0 */
};

struct event_type holding_event_type(enum resource resource);
void holding_event_write(struct buffer *payload, enum resource resource, const char *op,
                         const struct holding_event *event);

/* The field `op`. It is the same for every call of a function, so a source makes it once. */
void allocation_write_op(struct buffer *payload, const char *name, enum heap_action action,
                         bool own_allocator);

#define ALLOCATION_MAX_REST (3 * (1 + VARINT_MAX_SIZE))

/* The other fields. Returns the end of what it wrote. */
static inline uint8_t *allocation_write_rest(uint8_t *to, const struct allocation *allocation)
{
    bool is_collected = allocation->action == HEAP_COLLECTED;
    *to++ = is_collected ? VALUE_ABSENT : VALUE_HEX;
    if (LIKELY(!is_collected))
        to = varint_write_address(to, allocation->pointer);
    if (allocation->action == HEAP_FREE)
        return to;
    *to++ = VALUE_UNSIGNED;
    to = varint_write(to, allocation->size);
    if (allocation->action == HEAP_ALLOCATE || is_collected)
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
