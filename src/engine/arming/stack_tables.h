/*
 * Gives a process what its hooks need to unwind: tables, and the map that leads to them. Each
 * function does nothing in a run that takes no stacks.
 */
#ifndef ENGINE_ARMING_STACK_TABLES_H
#define ENGINE_ARMING_STACK_TABLES_H

#include "engine/arming/tracer.h"
#include "runtime/stacks.h"

/* The address, in the process, of a member of its `struct stack_area`. */
#define IN_AREA(history, member) \
    LIVE_ADDRESS((history)->area.value + offsetof(struct stack_area, member))

/* At a clean stop: maps that area, unless the process has it. */
struct sonde_error *process_map_stack_area(struct tracer *tracer, struct thread *thread);

/* At a clean stop: brings the tables in line with the objects that are loaded. */
void process_update_tables(struct tracer *tracer, struct thread *thread);
/* The slow part of that, which can be done beforehand, while the process runs. */
void process_compile_tables(const struct tracer *tracer, const struct process *process);

/* For a thread that has just been given a block. */
void lane_reset_stack_scratch(const struct lane *lane);

#endif
