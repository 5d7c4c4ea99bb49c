/* The inside of a namer, for its spaces and for loops that push many frames. */
#ifndef UNWIND_NAMER_H
#define UNWIND_NAMER_H

#include "base/vector.h"
#include "languages/machine.h"
#include "unwind/python_names.h"
#include "unwind/space.h"

#define PUSH_CACHE_SIZE (1U << 16)
#define NEAR_CACHE_BITS 12

/* What namer_push returned, which saves taking the catalog's lock for a stack seen lately. */
struct pushed {
    uint64_t item;
    uint64_t layout;
    uint32_t caller;
    uint32_t stack;
};

struct namer {
    struct catalog *catalog;
    VECTOR(struct code_file *) all_files;
    struct map files;       /* the latest version of each, by a hash of its path and inode */
    struct map not_objects; /* the deleted files of each process that turned out to be none */
    uint64_t layouts;       /* counts every change to a space, to tell their states apart */
    struct pushed near[1 << NEAR_CACHE_BITS]; /* small enough to stay in the CPU's own caches */
    struct pushed *pushed;
    VECTOR(struct native_frame) frames;
    struct python_names python;
    uint32_t truncated;

    /* Generated code changes, so its names depend on when a stack was taken. */
    struct moment moment;    /* if all zero, the clock tells */
    const uint64_t *clock;   /* the time of the source's current event; NULL for now */
    struct late_names *late; /* or NULL */
};

/* The code file of a mapping, or NULL if it has none. `fd` is the file, or -1 to look for it. */
struct code_file *namer_code_file(struct namer *namer, pid_t pid,
                                  const struct code_mapping *mapping, int fd);

static inline bool is_push_of(const struct pushed *seen, uint64_t layout, uint64_t item,
                              uint32_t caller)
{
    return seen->item == item && seen->caller == caller && seen->layout == layout;
}

struct namer *space_namer(const struct space *space);
uint64_t space_layout(const struct space *space);
uint32_t space_push_far(struct space *space, uint64_t item, uint32_t caller, struct pushed *near);

/*
 * The catalog's stack that has the frames of `item` inside `caller`, which is 0 at the root, or
 * namer_truncated(). The namer and the layout are the space's. `path` starts as the first
 * caller. It stands in for the later ones in the hash, so that no lookup waits for the one before.
 */
static inline uint32_t namer_push(struct namer *namer, struct space *space, uint64_t layout,
                                  uint64_t item, uint32_t caller, uint64_t *path)
{
    *path = (*path + item) * 0x9e3779b97f4a7c15;
    struct pushed *near = &namer->near[*path >> (64 - NEAR_CACHE_BITS)];
    return LIKELY(is_push_of(near, layout, item, caller))
               ? near->stack
               : space_push_far(space, item, caller, near);
}

#endif
