/*
 * What an earlier run left in a process: its memory, and if it was killed, its jumps. They are
 * known by the label of an arena, the name of a slab, and by leading into an arena.
 */
#ifndef ENGINE_ARMING_LEFTOVERS_H
#define ENGINE_ARMING_LEFTOVERS_H

#include "arch/runtime.h"
#include "engine/arming/tracer.h"
#include "process/sharing.h"

struct leftover_arena {
    struct memory_range range;
    struct arena_label label;
    bool may_have_jumps;
    bool stays; /* for a signal frame that is probably dead */
};

struct leftover_jump {
    struct live_address address;
    const uint8_t *original;
    uint8_t found[INSTRUCTION_MAX_LENGTH];
    uint8_t size;
    struct live_address island; /* of a hop; else 0 */
};

/* All zero is an empty one. */
struct leftovers {
    VECTOR(struct leftover_arena) arenas;
    range_list slabs;
    uint64_t slab_inodes; /* their sum, which any run in between would change */
    fd_list files;        /* of slabs that were in the making */
    VECTOR(struct leftover_jump) jumps;
    struct live_address trampoline; /* 0 if no run has been here */
    unsigned times_in_use;
};

/* The process may be running. Fails if it has jumps that cannot be removed. */
struct sonde_error *leftovers_find(struct leftovers *leftovers, const struct process *process,
                                   pid_t tid);

/* The rest need it held. This one looks again if the leftovers have changed. */
struct sonde_error *leftovers_remove_jumps(struct leftovers *leftovers, struct tracer *tracer,
                                           const struct process *process);
/* Whether a thread is in the old code, or will return there from a signal handler. */
bool leftovers_are_in_use(struct leftovers *leftovers, struct tracer *tracer,
                          const struct process *process);
bool leftovers_hold_block(const struct leftovers *leftovers, struct live_address block);
/* Unmaps and closes them, once they are not in use. */
void leftovers_release(const struct leftovers *leftovers, struct tracer *tracer,
                       struct thread *injector, const thread_list *threads);

void leftovers_free(struct leftovers *leftovers);

#endif
