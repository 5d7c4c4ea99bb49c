/* Keeps the table of threads true as they are made, call exec and end. */
#ifndef ENGINE_PTRACE_LIFECYCLE_H
#define ENGINE_PTRACE_LIFECYCLE_H

#include "engine/ptrace/tracees.h"

/* At a clone, fork or vfork: adds the child, and returns it. NULL if it is known, or gone. */
struct thread *thread_cloned(struct tracees *tracees, struct thread *parent,
                             const struct stop *stop);

/*
 * For the first stop of a thread that its creator has not reported yet: adds it, if it would
 * inherit the same from any thread of its process. That saves bringing it to a second stop.
 * Otherwise NULL.
 */
struct thread *thread_adopt_early(struct tracees *tracees, const struct stop *stop);

/* Gives the thread a new address space. One that is not wanted is let go, and freed. */
void thread_execed(struct tracees *tracees, struct thread *thread, const struct stop *stop);

/* At a thread's last stop, from which this resumes it. */
void thread_exits(struct tracees *tracees, struct thread *thread, const struct stop *stop);

/* Reaps a dead thread, which need not be known, and frees it. */
void thread_died(struct tracees *tracees, const struct stop *stop);

/* For the stop of a living thread that is not in the table. */
void thread_unknown_stopped(struct tracees *tracees, const struct stop *stop);

#endif
