/*
 * The stack of a thread that was seen from outside (process/snapshot.h). `sonde stack`, `-e wall`
 * and `--off-cpu` without privileges all get their frames here.
 */
#ifndef UNWIND_SNAPSHOT_STACK_H
#define UNWIND_SNAPSHOT_STACK_H

#include "process/snapshot.h"
#include "unwind/frame_pointer.h"

/* A live process's code, kept up to date from its mappings. Set `namer` and `pid`. */
struct live_code {
    struct namer *namer;
    pid_t pid;
    struct space *space;
    struct map mappings; /* those that the space has, by a hash of each */
    struct frame_cache frames;
};

void live_code_update(struct live_code *code, const struct process_maps *maps);
void live_code_free(struct live_code *code);

/* A frame that is really on the stack: it stands for the functions inlined there too. */
struct real_frame {
    uint64_t item; /* as for space_stack */
    uint64_t sp;
    uint64_t fp;             /* or UNWIND_NO_VALUE */
    uint64_t signal_context; /* where the kernel saved its registers, if a signal hit it; or 0 */
};

/* All zero is an empty one. */
struct snapshot_stack {
    uint32_t id;                      /* in the catalog; 0 if the snapshot has no registers */
    VECTOR(struct real_frame) frames; /* innermost first */
    bool is_truncated;
    bool is_inferred;     /* a caller was found by searching the stack, after alloca */
    bool wants_registers; /* it would be whole, or more certain, if the thread were stopped */
};

/* Replaces the contents of `out`. The code must have been updated at least once. */
void snapshot_unwind(const struct snapshot *snapshot, struct live_code *code,
                     struct snapshot_stack *out);

#endif
