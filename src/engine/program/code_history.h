/*
 * What an image has had mapped, and when. The tracer writes it; the reader, which runs behind,
 * names each stack by the code that was there when it was taken.
 */
#ifndef ENGINE_PROGRAM_CODE_HISTORY_H
#define ENGINE_PROGRAM_CODE_HISTORY_H

#include "engine/program/binary.h"
#include "unwind/space.h"

struct code_load {
    struct binary *binary; /* NULL in a free slot */
    uint64_t bias;
    uint32_t generation; /* the first of the unwind map to have it */
    struct memory_range range;
};

/* A span of generations in which nothing took another's place. */
struct code_epoch {
    uint32_t first_generation;
    struct space *space;
};

/* All zero is an empty one. */
struct code_history {
    VECTOR(struct code_load) loads; /* under the image's lock */

    /* The tracer's. */
    struct live_address area;
    uint32_t generation;
    VECTOR(struct code_load) slots;     /* as in the target's unwind map */
    struct map tables;                  /* their live addresses, by binary */
    VECTOR(struct memory_range) mapped; /* the area and the tables */
    bool is_inherited;                  /* by a fork */

    /* The reader's. */
    VECTOR(struct code_epoch) epochs;
    size_t loads_read;
    uint32_t generation_read;
};

void code_history_fork(struct code_history *child, const struct code_history *parent);
void code_history_free(struct code_history *history);

struct image;

/* For the reader. */
struct space *code_history_space(struct image *image, struct namer *namer, pid_t pid,
                                 uint32_t generation);

#endif
