/* Holds a process in a state in which it can be attached to, changed or let go. */
#ifndef ENGINE_ARMING_SETTLE_H
#define ENGINE_ARMING_SETTLE_H

#include "engine/ptrace/tracees.h"

/*
 * As process_hold, and then every new thread is known and none is at the entry or exit stop of a
 * call. Threads may end meanwhile, so retain the process first.
 */
bool process_settle(struct tracees *tracees, const struct process *process);

#endif
