/* The engine's side of target/stop_desk.h: it stops its own threads for the samples of `-e wall`.
 */
#ifndef ENGINE_SAMPLES_H
#define ENGINE_SAMPLES_H

#include "engine/ptrace/events.h"

/* Interrupts the threads that have been asked for, and adds them to `wanted`. */
void samples_interrupt(struct tracees *tracees, struct map *wanted);

/* Before an event is served: answers for its thread, if that is wanted. It changes nothing. */
void samples_take(struct tracees *tracees, struct map *wanted, const struct tracee_event *event);

#endif
