/*
 * The tracer's part in system calls. It records what hooks cannot: the calls of instructions that
 * have none, those that end a thread, a program or a signal handler, and those that were open at an
 * attach. A record that repeats a hook's exit does no harm.
 */
#ifndef SOURCE_SYSTEM_CALLS_STOPS_H
#define SOURCE_SYSTEM_CALLS_STOPS_H

#include "source/system_calls/source.h"

/* These are operations of engine/program/inner_source.h. */
void call_stops_begin_lane(struct inner_source *inner, const struct lane *lane);
void call_stops_begin_thread(struct inner_source *inner, struct tracer *tracer,
                             struct thread *thread);
void call_stops_review(struct inner_source *inner, struct tracer *tracer, struct thread *thread);
void call_stops_answer(struct inner_source *inner, struct tracer *tracer, struct thread *thread);
void call_stops_see(struct inner_source *inner, struct thread *thread, const struct stop *stop);

#endif
