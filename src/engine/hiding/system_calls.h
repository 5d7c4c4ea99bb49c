/*
 * The few system calls at which a thread is stopped: the loader's first ones, those of open signal
 * handlers, waits that were broken, and those that a hook has announced.
 */
#ifndef ENGINE_HIDING_SYSTEM_CALLS_H
#define ENGINE_HIDING_SYSTEM_CALLS_H

#include "engine/ptrace/tracees.h"

/* At the entry or the exit of a call. */
void thread_at_system_call(struct tracees *tracees, struct thread *thread, const struct stop *stop);

#endif
