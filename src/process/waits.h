/*
 * Some system calls fail with EINTR after any stop, even one that a program without a tracer would
 * never have: for an ignored signal, or our own interrupt. They are restarted instead, with what is
 * left of their timeout. A signal that runs a handler still breaks them.
 */
#ifndef PROCESS_WAITS_H
#define PROCESS_WAITS_H

#include "arch/remainder.h"
#include "process/memory.h"
#include "process/proc.h"

/* One for each thread. All zero at first. */
struct broken_wait {
    bool watching; /* the thread must stop at its system calls */
    bool shortened;
    long number;
    struct live_address pc;
    uint64_t deadline_ns;
    uint64_t own_timeout; /* the argument as the program gave it */
    struct proc_schedule before;
};

/* Before causing an interruption: it is the only way to learn how long the thread has waited. */
void wait_note_sleep(struct broken_wait *wait, pid_t tid);

/* Whether the thread had been asleep for some time when it was interrupted. */
bool wait_was_woken(const struct broken_wait *wait, pid_t tid);

/* For a wait that has just been broken. It is late rather than early. */
uint64_t wait_deadline(const struct broken_wait *wait, pid_t tid, uint64_t timeout);

#define WAIT_DATA_WORDS 5

struct system_call wait_call_of(const struct registers *registers);
/* False if the call has none, or has a deadline instead. */
bool wait_read_timeout(const struct system_call *call, const struct memory *memory, uint64_t *out);
/* The call may then point to `data`, which must be copied to `place`. */
void wait_set_timeout(struct system_call *call, const struct memory *memory, uint64_t timeout,
                      uint64_t data[WAIT_DATA_WORDS], struct live_address place);

/* The kernel resumes some waits with restart_syscall. Once broken, they are made again instead. */
bool wait_needs_restart_call(const struct registers *registers);
void wait_break(struct registers *registers);

/* At the end of a system call. */
bool wait_is_interrupted(const struct registers *registers);

/*
 * Each returns whether it changed the registers. The first is for a signal stop or an interrupt,
 * and takes the wait's deadline if that is known, or else 0.
 */
bool wait_restart(struct broken_wait *wait, pid_t tid, struct registers *registers,
                  const struct memory *memory, uint64_t deadline_ns);
bool wait_enter(struct broken_wait *wait, struct registers *registers, const struct memory *memory);
bool wait_leave(struct broken_wait *wait, struct registers *registers);

/*
 * After wait_restart, for a thread whose system calls will not be seen. The first leaves a register
 * changed, and so is only for code that does not count on it; the second plans a remainder.
 */
bool wait_shorten_for_good(struct broken_wait *wait, struct registers *registers);
bool wait_plan_rest(const struct broken_wait *wait, const struct registers *registers,
                    const struct memory *memory, struct remainder *rest);

#endif
