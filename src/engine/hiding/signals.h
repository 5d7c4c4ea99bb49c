/* Makes signals look to the program as they would without probes and without a tracer. */
#ifndef ENGINE_HIDING_SIGNALS_H
#define ENGINE_HIDING_SIGNALS_H

#include "engine/ptrace/tracees.h"

/* Takes the thread out of sonde's code before the handler runs. May clear the stop's signal. */
void thread_signalled(struct tracees *tracees, struct thread *thread, struct stop *stop);

/* Before a thread is let go: deals with a fault that it has had. False if it is stopped no more. */
bool thread_finish_fault(struct tracees *tracees, struct thread *thread, struct stop *stop);

#endif
