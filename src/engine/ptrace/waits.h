/* A system call goes on through a stop that the program would not have had without a tracer. */
#ifndef ENGINE_PTRACE_WAITS_H
#define ENGINE_PTRACE_WAITS_H

#include "engine/ptrace/tracees.h"

/*
 * At a signal or an interrupt: makes the call that the stop has broken go on. Returns whether it
 * changed the registers, which the caller then writes back.
 */
bool thread_restart_wait(struct tracees *tracees, struct thread *thread,
                         struct registers *registers, const struct stop *stop);

/* The same for a thread that is about to be let go, and so must finish the call without help. */
void thread_leave_wait(struct tracees *tracees, struct thread *thread, struct registers *registers,
                       const struct stop *stop);

/* Whether thread_restart_wait may have something to do for a thread with these registers. */
bool call_needs_help(const struct thread *thread, const struct registers *registers);

/*
 * At any stop: if the thread was resumed in the trampoline and has not left that yet, puts it back
 * where it came from.
 */
void thread_leave_trampoline(struct thread *thread, const struct stop *stop);

#endif
