/*
 * The stops of traced threads. A stop is only looked at, never collected: if the tracer dies with a
 * collected signal stop, the program loses its signal. So a stop is seen again until the thread is
 * resumed. Every call must come from the tracer's thread.
 */
#ifndef PROCESS_STOP_H
#define PROCESS_STOP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum stop_kind {
    STOP_DEAD,
    STOP_SIGNAL,
    STOP_INTERRUPT, /* asked for, or a new thread's first */
    STOP_GROUP,     /* by SIGSTOP or its like */
    STOP_SYSTEM_CALL,
    STOP_CLONE,
    STOP_VFORK,
    STOP_VFORK_DONE,
    STOP_EXEC,
    STOP_EXIT,
};

struct stop {
    pid_t tid;
    enum stop_kind kind;
    int signal;
    int wait_status; /* of a dead thread */
};

/* False, with errno set, on failure. */
bool thread_seize(pid_t tid, bool stops_at_exit);
/* The same for a single stop: the thread's clones, execs and exit are not reported. */
bool thread_seize_briefly(pid_t tid);
/* For one that was seized without, and is stopped. */
void thread_stop_at_exit(pid_t tid);
void thread_interrupt(pid_t tid);

bool thread_read_signal_mask(pid_t tid, uint64_t *mask);
bool thread_set_signal_mask(pid_t tid, uint64_t mask);

bool thread_is_traced(pid_t tid);
/* Nor is it a zombie. */
bool thread_can_stop(pid_t tid);

/* Waits for any child of this thread. */
bool stop_await_any(struct stop *out);
/* These two do not wait. */
bool stop_peek_any(struct stop *out);
bool stop_peek(pid_t tid, struct stop *out);
/* False once the thread cannot stop any more. */
bool stop_await(pid_t tid, struct stop *out);
/* Between two looks, for longer as the wait grows. Returns whether the stop is overdue. */
bool stop_pause(uint64_t since_ns);

/* Whether a thread here is between instructions, outside the kernel, with no signal in hand. */
static inline bool stop_is_clean(const struct stop *stop)
{
    return stop->kind == STOP_INTERRUPT || stop->kind == STOP_GROUP;
}

static inline bool stop_is_final(const struct stop *stop)
{
    return stop->kind == STOP_EXIT || stop->kind == STOP_DEAD;
}

bool stop_is_system_call_entry(const struct stop *stop);

/* The new thread, or the one that called exec. */
pid_t stop_other_thread(const struct stop *stop);
/* At a last stop, as wait would give it. */
int stop_exit_status(const struct stop *stop);

/*
 * Reaps a dead thread, or keeps a live one stopped without its being seen again. False if it has
 * been killed since, so that it was its last stop that was collected.
 */
bool stop_collect(const struct stop *stop);

/* Each passes the signal on, and keeps to a group stop. */
void stop_resume(const struct stop *stop, bool until_system_call);
void stop_detach(const struct stop *stop);

#endif
