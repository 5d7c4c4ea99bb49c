/* Stopping every thread of a process, so that code which runs can be changed. */
#ifndef ENGINE_PTRACE_HOLD_H
#define ENGINE_PTRACE_HOLD_H

#include "engine/ptrace/tracees.h"

/*
 * Stops every thread that can run code of the process; false if one would not stop. They stay at
 * their stops, for the event loop to find. A wait that this breaks is set to go on.
 */
bool process_hold(struct tracees *tracees, const struct process *process);

/* A held thread through which system calls can be injected now, or NULL. */
struct thread *threads_find_injector(const thread_list *threads);

#endif
