/*
 * A scheduler such as Go's preempts a task between any two instructions, and keeps its PC on its
 * stack. That PC cannot be moved to a stub, which the collector would not know. So no window may
 * hold it.
 */
#ifndef ENGINE_ARMING_TASKS_H
#define ENGINE_ARMING_TASKS_H

#include "engine/arming/tracer.h"

/* Decodes the process's code that runs in tasks, if it has any. Such code is best planned while it
 * is held. */
bool process_study_tasks(const struct process *process);

/* With the process held, before planning: keeps windows off the PCs of its tasks. */
void process_pin_tasks(struct tracer *tracer, struct process *process);
/* After committing. From then on, plans get little room in such code. */
void process_unpin_tasks(struct process *process);

#endif
