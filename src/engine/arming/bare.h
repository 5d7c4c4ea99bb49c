/*
 * A run that asks only for signals, crashes and programs needs no hooks. Its processes stay bare:
 * they get no shared memory and no patches.
 */
#ifndef ENGINE_ARMING_BARE_H
#define ENGINE_ARMING_BARE_H

#include "engine/arming/tracer.h"

/* Whether the run has nothing to arm, and never will. */
bool tracer_has_no_hooks(const struct tracer *tracer);

/* Whether the program that a thread runs can be left bare. */
bool program_may_stay_bare(struct tracer *tracer, pid_t tid);

/* Before a signal is served: a bare process gets the code that helps it past a fast timer. */
void thread_prepare_bare(struct tracer *tracer, const struct thread *thread, int signal);

#endif
