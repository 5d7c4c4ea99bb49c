/* Taking hold of a running process, or saying why that cannot be done. */
#ifndef ENGINE_PTRACE_SEIZE_H
#define ENGINE_PTRACE_SEIZE_H

#include "engine/ptrace/tracees.h"

#include <semaphore.h>

/* Whether attaching is likely to work, without touching the process. Gives one of its threads. */
struct sonde_error *seize_check(pid_t pid, pid_t *tid);

/* Whether its memory may be read, which does not need to be its tracer. */
struct sonde_error *seize_check_reading(pid_t pid);

/* Makes every thread a member of `process`. None is stopped, nor will stop at its exit. */
struct sonde_error *seize_threads(struct tracees *tracees, struct process *process, pid_t pid);

/*
 * Seizing waits for an exec to end, and an exec for the threads that are seized already to be
 * reaped. So another thread of ours does that meanwhile. It could not resume them from a last stop.
 */
struct reaper {
    pid_t pid;
    pid_t tracer;
    sem_t dismissal;
    pthread_t thread;
};

/* In place, for the threads of `pid` that the calling thread seizes until reaper_stop. */
struct sonde_error *reaper_start(struct reaper *reaper, pid_t pid);
void reaper_stop(struct reaper *reaper);

#endif
