/* When hooks cannot see all the system calls of a process, its threads stop at each, as under
 * strace. */
#ifndef SOURCE_SYSTEM_CALLS_FALLBACK_H
#define SOURCE_SYSTEM_CALLS_FALLBACK_H

#include "engine/arming/tracer.h"

/* After a round: for an instruction without hooks, or for code that is in no object. */
void fall_back_if_uncovered(struct tracer *tracer, struct thread *thread);

/* In its place, for a run that does without stops. */
void warn_if_uncovered(struct tracer *tracer, const struct thread *thread);

/* For a process that generates code, unless that is by a runtime whose code makes no calls. */
void fall_back_for_generated_code(struct tracer *tracer, struct thread *thread);

#endif
