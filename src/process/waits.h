/*
 * Some system calls fail with EINTR after any stop, even one that a program without a tracer would
 * never have: for an ignored signal, or our own interrupt. They are restarted instead, with what is
 * left of their timeout. A signal that runs a handler still breaks them.
 */
#ifndef PROCESS_WAITS_H
#define PROCESS_WAITS_H

#include "arch/registers.h"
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

/* The kernel resumes some waits with restart_syscall. Once broken, they are made again instead. */
bool wait_needs_restart_call(const struct registers *registers);
void wait_break(struct registers *registers);

/* At the end of a system call. */
bool wait_is_interrupted(const struct registers *registers);

/* Each returns whether it changed the registers. The first is for a signal stop or an interrupt. */
bool wait_restart(struct broken_wait *wait, pid_t tid, struct registers *registers,
                  const struct memory *memory);
bool wait_enter(struct broken_wait *wait, struct registers *registers, const struct memory *memory);
bool wait_leave(struct broken_wait *wait, struct registers *registers);

/* After wait_restart, for a thread whose system calls will not be seen. */
bool wait_shorten_for_good(struct broken_wait *wait, struct registers *registers);

#endif
