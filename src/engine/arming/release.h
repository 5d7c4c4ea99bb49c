/* Lets processes go, with their code as it was. */
#ifndef ENGINE_ARMING_RELEASE_H
#define ENGINE_ARMING_RELEASE_H

#include "engine/arming/tracer.h"

/* Restores the code, detaches every thread, and frees them. NULL stands for those without a
 * process. */
void process_let_go(struct tracer *tracer, struct process *process);
/* The same for every process. */
void tracer_let_go(struct tracer *tracer);

#endif
