/* Carries a round's plans into the process: first the stubs, then the jumps to them. */
#ifndef ENGINE_ARMING_COMMIT_H
#define ENGINE_ARMING_COMMIT_H

#include "engine/arming/tracer.h"

/* The thread is at a clean stop. The others are held if code that they may be running changes. */
void process_commit(struct tracer *tracer, struct thread *thread, struct round *round);

/* Adds to the semaphore of a static marker, which tells the program that it is probed. */
void process_count_semaphore(const struct process *process, struct live_address semaphore,
                             int change);

#endif
