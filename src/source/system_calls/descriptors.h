/* What each descriptor of a process refers to, followed through its system calls. */
#ifndef SOURCE_SYSTEM_CALLS_DESCRIPTORS_H
#define SOURCE_SYSTEM_CALLS_DESCRIPTORS_H

#include "source/system_calls/calls.h"

/* All zero is an empty one. */
struct descriptors {
    struct map names; /* by number; the working directory is AT_FDCWD's */
    size_t users;     /* for the owner: the threads that have it */
    int unseen_users; /* those of them whose calls are not seen; while there is one, no name is kept
                       */
};

void descriptors_clear(struct descriptors *descriptors);

/* NULL if it is not known. Borrowed until the next change. */
static inline const char *descriptors_find(const struct descriptors *descriptors, uint64_t fd)
{
    return map_get_pointer(&descriptors->names, (uint32_t)fd);
}

/* Takes the name, which may be NULL. */
void descriptors_set(struct descriptors *descriptors, uint64_t fd, char *name);

/* As a call begins: another thread may get a closed number before this one is seen to return. */
void descriptors_begin_call(struct descriptors *descriptors, const struct made_call *call);

/* For one that has its result. */
void descriptors_end_call(struct descriptors *descriptors, const struct made_call *call);

#endif
