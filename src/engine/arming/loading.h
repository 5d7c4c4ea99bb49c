/*
 * Arming a program as it loads: the loader at the exec, the executable and its libraries once they
 * are mapped and before they are relocated, and later libraries when the loader announces them.
 */
#ifndef ENGINE_ARMING_LOADING_H
#define ENGINE_ARMING_LOADING_H

#include "engine/arming/tracer.h"

/* Each of these three is for a thread at a clean stop. After an exec: */
void process_set_up_image(struct tracer *tracer, struct thread *thread);
/* Once the loader has mapped the libraries that the program starts with. */
void process_arm_libraries(struct tracer *tracer, struct thread *thread);
/* When the loader announces a later change. */
void process_loader_changed(struct tracer *tracer, struct thread *thread);

/* Resolves the definitions in each object of the process that has not had them yet. */
struct sonde_error *process_find_points(struct tracer *tracer, struct process *process);
/* Plans their hooks, and the engine's own. An error means that the process cannot be probed. */
struct sonde_error *process_plan(struct tracer *tracer, struct process *process,
                                 struct round *round);

#endif
