/* The functions that allocate and free: the well-known ones, and those that the user names. */
#ifndef SOURCE_HEAP_ALLOCATORS_H
#define SOURCE_HEAP_ALLOCATORS_H

#include "base/pool.h"
#include "base/vector.h"
#include "object/object.h"
#include "runtime/heap.h"

struct own_allocator {
    const char *name;
    struct heap_signature signature;
    bool found;
};

/* All zero has the well-known ones alone. */
struct allocators {
    VECTOR(struct own_allocator) own;
    struct pool pool;
};

struct found_allocator {
    struct file_address address;
    const char *symbol;
    const char *op; /* lives as long as the allocators */
    struct heap_site site;
};

struct found_allocators {
    VECTOR(struct found_allocator) all;
    const char *unseen_heap; /* the name of a runtime's own, if its allocator was not found */
    bool has_unseen_blocks;  /* it may free blocks that none of these functions gave */
};

/* Adds those in a text such as "pool_get(_,size),pool_put(_,ptr)". */
struct sonde_error *allocators_add(struct allocators *allocators, const char *text);
void allocators_free(struct allocators *allocators);

/* One for each function, however many names it has. The caller frees `all`. */
struct found_allocators allocators_find(struct allocators *allocators, struct object *object);

#endif
