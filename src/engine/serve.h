/* Decides what each event of the ptrace loop calls for. */
#ifndef ENGINE_SERVE_H
#define ENGINE_SERVE_H

#include "engine/arming/tracer.h"
#include "engine/ptrace/events.h"

/* Acts on the event of a thread, and then resumes that. */
void serve_event(struct tracer *tracer, struct tracee_event *event);

/* Serves the stops at which a process is held. Not for use while an event is being served. */
void process_resume(struct tracer *tracer, const struct process *process);

/*
 * While another thread works for `busy` (see arming/aside.h): serves each stop of the other
 * processes that needs no planning, and leaves the rest. Returns whether there was any.
 */
bool serve_bystanders(struct tracer *tracer, const struct process *busy);

#endif
