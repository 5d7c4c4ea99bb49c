/* A program on a tracepoint runs in every task, so it must tell for itself which are the target. */
#ifndef SOURCE_TALLIES_SCOPE_H
#define SOURCE_TALLIES_SCOPE_H

#include "source/kernel/collect/subscription.h"
#include "source/script/machine.h"

/* Appends an expression that holds for the hits that the channel's records would show. */
void scope_write_test(const struct target *target, const struct channel *channel,
                      struct buffer *out);

/*
 * Appends the clauses that keep the list of the target's threads, if it needs one. Any events but
 * system calls need the very moments, in an exec and in an exit, at which perf events begin and
 * end.
 */
void scope_write_clauses(const struct target *target, bool only_system_calls, struct buffer *out);

/* Once those clauses run: gives them the threads that are there already. */
void scope_add_threads(struct target *target, struct machine *machine);

#endif
