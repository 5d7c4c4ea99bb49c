/* Taking hold of a running process, or saying why that cannot be done. */
#ifndef ENGINE_PTRACE_SEIZE_H
#define ENGINE_PTRACE_SEIZE_H

#include "engine/ptrace/tracees.h"

/* Whether attaching is likely to work, without touching the process. Gives one of its threads. */
struct sonde_error *seize_check(pid_t pid, pid_t *tid);

/* Makes every thread a member of `process`. None is stopped, nor will stop at its exit. */
struct sonde_error *seize_threads(struct tracees *tracees, struct process *process, pid_t pid);

#endif
