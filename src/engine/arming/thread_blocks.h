/* Gives each thread a block of shared memory, for its counters and its ring. */
#ifndef ENGINE_ARMING_THREAD_BLOCKS_H
#define ENGINE_ARMING_THREAD_BLOCKS_H

#include "engine/arming/tracer.h"

/* Maps more blocks, so that the next threads need no system call. The thread is at a clean stop. */
struct sonde_error *process_add_slab(struct tracer *tracer, struct thread *thread);

/* Makes the blocks of later slabs large enough for the points so far, and some more. */
void process_size_counters(const struct tracer *tracer, struct process *process);
/* Due once, before the first slab. It does the above too. */
void process_lay_out_blocks(const struct tracer *tracer, struct process *process, pid_t tid);

/* At a clean stop. A thread that is not wanted, or finds no room, shares a block that is not read.
 */
void thread_give_block(struct tracer *tracer, struct thread *thread);
/* The same for a new thread, which where possible is left to claim one when it needs it. */
void thread_welcome(struct tracer *tracer, struct thread *thread);

#endif
