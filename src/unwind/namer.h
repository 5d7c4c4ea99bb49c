/* The inside of a namer, for its spaces. */
#ifndef UNWIND_NAMER_H
#define UNWIND_NAMER_H

#include "base/vector.h"
#include "unwind/space.h"

#define PUSH_CACHE_SIZE (1U << 16)
#define NEAR_CACHE_SIZE 512

/* What space_push returned, which saves taking the catalog's lock for a stack seen lately. */
struct pushed {
    uint64_t item;
    uint64_t layout;
    uint32_t caller;
    uint32_t stack;
};

struct namer {
    struct catalog *catalog;
    struct map files; /* by a hash of the file's identity */
    uint64_t layouts; /* counts every change to a space, to tell their states apart */
    struct pushed near[NEAR_CACHE_SIZE]; /* small enough to stay in the CPU's first cache */
    struct pushed *pushed;
    VECTOR(uint64_t) items;
    uint32_t truncated;
};

/* The code file of a mapping, or NULL if it has none. `fd` is the file, or -1 to look for it. */
struct code_file *namer_code_file(struct namer *namer, pid_t pid,
                                  const struct code_mapping *mapping, int fd);

#endif
