/* The functions of glibc and musl that take and release locks. */
#ifndef SOURCE_LOCKS_FUNCTIONS_H
#define SOURCE_LOCKS_FUNCTIONS_H

#include "engine/program/binary.h"
#include "runtime/locks.h"

struct lock_function {
    struct file_address address;
    const char *name; /* static */
    struct lock_site site;
};

struct lock_functions {
    VECTOR(struct lock_function) all;
    bool misses_retaking; /* of a mutex at the end of a condition wait */
};

/* One for each function, however many names it has. The caller frees `all`. */
struct lock_functions lock_functions_find(struct binary *binary);

#endif
