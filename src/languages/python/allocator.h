/* pymalloc, the allocator from which Python takes its small objects without calling malloc. */
#ifndef LANGUAGES_PYTHON_ALLOCATOR_H
#define LANGUAGES_PYTHON_ALLOCATOR_H

#include "languages/python/python.h"

/* In the order of a PyMemAllocatorEx, where they follow one word of context. */
enum python_allocation {
    PYTHON_MALLOC,
    PYTHON_CALLOC,
    PYTHON_REALLOC,
    PYTHON_FREE,
    PYTHON_ALLOCATION_COUNT,
};

#define PYTHON_DOMAINS 2 /* objects, and other memory */

struct python_allocator {
    struct file_address functions[PYTHON_ALLOCATION_COUNT]; /* each takes the context first */
    /* The arrays of pointers to them, through which every call goes. */
    struct file_address tables[PYTHON_DOMAINS];
};

/* False if it is not there, as in a debug build, whose tables lead to checks instead. */
bool python_find_allocator(struct object *object, const struct python_object *python,
                           struct python_allocator *out);

#endif
