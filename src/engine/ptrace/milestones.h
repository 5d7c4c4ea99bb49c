/* How far the tracer's thread has come, which the run's thread waits for, and may cut short. */
#ifndef ENGINE_PTRACE_MILESTONES_H
#define ENGINE_PTRACE_MILESTONES_H

#include "target/setup.h"

#include <pthread.h>

struct milestones {
    const struct run_setup *setup;
    volatile uint32_t
        summons; /* a futex word that wakes the tracer when something is asked of it */
    atomic_bool must_stop;
    bool failed_to_start; /* for the tracer's thread alone */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    bool attached;   /* the targets are traced */
    bool may_resume; /* the process that was attached last may go on */
    bool resumed;
    bool started; /* the program's own code is about to run, or `start_error` says why not */
    bool ended;
    struct sonde_error *start_error;
};

/* For any thread: sets a flag that the lock guards, and wakes whoever waits for it. */
void milestones_announce(struct milestones *milestones, bool *flag);

/* Ends the wait for the run's start, with an error or NULL. An error kills the command that sonde
 * launched; a later one only becomes a warning. */
void milestones_report_start(struct milestones *milestones, struct sonde_error *error);

#endif
