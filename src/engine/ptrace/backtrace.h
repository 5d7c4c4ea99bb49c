/* The stack of a stopped thread, as it would be without probes. */
#ifndef ENGINE_PTRACE_BACKTRACE_H
#define ENGINE_PTRACE_BACKTRACE_H

#include "engine/ptrace/tracees.h"

/*
 * For a thread at a signal that has been taken out of the runtime, or at its last stop. Without a
 * space if its registers cannot be read.
 */
struct backtrace thread_backtrace(struct tracees *tracees, const struct thread *thread);

/* For the tracer's thread, which owns it. */
struct python_reader *tracees_python_reader(struct tracees *tracees);

/* Changes registers that are in a stub or on an island to those at the program's own place. */
void process_leave_stub(const struct process *process, struct registers *registers);

#endif
