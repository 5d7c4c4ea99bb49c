/*
 * What an earlier run left in a process: its memory, and if it was killed, its jumps. They are
 * known by the label of an arena, the name of a slab, and by leading into an arena.
 */
#ifndef SOURCE_PROBES_TRACER_LEFTOVERS_H
#define SOURCE_PROBES_TRACER_LEFTOVERS_H

#include "source/probes/tracer/tracer.h"

struct leftover_jump {
    struct live_address address;
    const uint8_t *original;
    uint32_t size;
    struct live_address island; /* of a hop; else 0 */
};

/* All zero is an empty one. */
struct leftovers {
    range_list arenas;
    range_list slabs;
    VECTOR(struct leftover_jump) jumps;
};

/* The process may be running. */
void leftovers_find(struct leftovers *leftovers, const struct process *process, pid_t tid);

/* The rest need it held. */
bool leftovers_remove_jumps(struct leftovers *leftovers, struct tracer *tracer,
                            const struct process *process);
/* Whether a thread is in an old stub, or will return to one from a signal handler. */
bool leftovers_are_in_use(const struct leftovers *leftovers, struct tracer *tracer,
                          const struct process *process);
bool leftovers_hold_block(const struct leftovers *leftovers, struct live_address block);

void leftovers_free(struct leftovers *leftovers);

#endif
