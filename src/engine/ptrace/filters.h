/*
 * A seccomp filter may kill a thread for a system call of ours, so one is made only if every filter
 * is known to allow it. Those that we are under ourselves, as in a container, let us do the same.
 */
#ifndef ENGINE_PTRACE_FILTERS_H
#define ENGINE_PTRACE_FILTERS_H

#include "engine/ptrace/tracees.h"

/* Whether a stopped thread may make the calls that map memory for probes. */
bool thread_may_inject(struct tracees *tracees, struct thread *thread);
/* Whether a stopped thread may make one particular call. */
bool thread_may_call(struct tracees *tracees, struct thread *thread,
                     const struct system_call *call);
/* The error for a process whose threads may not. */
struct sonde_error *seccomp_refusal(pid_t pid);

/* Whether some filters let a thread make the calls that map memory for probes. */
bool filters_allow_sharing(const struct filter *filters);
/* Whether a thread, stopped or not, has filters beyond ours that we lack the privilege to read. */
bool filters_are_unreadable(const struct tracees *tracees, pid_t tid);
/* Of a process that sonde did not start: whether its filters are as many as ours, but others. */
bool thread_has_strange_filters(struct tracees *tracees, struct thread *thread);

/* Tells the runtime and the reader what the thread's known filters mean for them. */
void thread_apply_filters(const struct tracees *tracees, const struct thread *thread);
/* The thread is about to confine itself, and will then have `filters`. */
void thread_expect_filters(struct tracees *tracees, struct thread *thread,
                           const struct filter *filters);
/* The call that was to install them has failed. */
void thread_forget_filter(struct tracees *tracees, struct thread *thread);

#endif
