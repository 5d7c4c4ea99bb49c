/*
 * Go preempts a goroutine between any two instructions, and keeps its PC on its stack. That PC
 * cannot be moved to a stub, which the collector would not know. So no window may hold it.
 */
#ifndef ENGINE_ARMING_GOROUTINES_H
#define ENGINE_ARMING_GOROUTINES_H

#include "engine/arming/tracer.h"

/* Decodes the process's Go code, if it has any. Such code is best planned while it is held. */
bool process_study_go(const struct process *process);

/* With the process held, before planning: keeps windows off the PCs of its goroutines. */
void process_pin_goroutines(struct tracer *tracer, struct process *process);
/* After committing. From then on, plans get little room in Go code. */
void process_unpin_goroutines(struct process *process);

#endif
