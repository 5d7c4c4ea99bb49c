/*
 * One thread at one moment, as seen from outside: its state, its registers and the bytes of its
 * stack. unwind/snapshot_stack.h makes frames of it afterwards, while the thread runs on.
 *
 * A thread that sleeps in the kernel is read through /proc, which neither wakes it nor needs to be
 * its tracer. One that runs must be stopped first.
 */
#ifndef PROCESS_SNAPSHOT_H
#define PROCESS_SNAPSHOT_H

#include "arch/registers.h"
#include "process/proc.h"
#include "process/python_reader.h"

enum thread_state {
    THREAD_RUNNING, /* or waiting for a CPU */
    THREAD_BLOCKED,
    THREAD_STOPPED, /* by a signal or a debugger */
    THREAD_EXITED,
};

enum known_registers {
    KNOWS_NO_REGISTER,
    KNOWS_PLACE, /* the PC, the stack pointer and the system call, which is all that /proc tells */
    KNOWS_ALL_REGISTERS,
};

struct stack_copy {
    struct live_address start;
    struct buffer bytes;
};

/* All zero is an empty one. */
struct snapshot {
    pid_t tid;
    struct proc_status status;
    enum thread_state state;
    uint64_t time; /* a moment at which the thread was in that state */

    bool is_in_system_call;
    struct system_call call;

    enum known_registers known;
    struct registers registers; /* those that are not known are UNWIND_NO_VALUE */
    /* The second is for a handler on an alternate stack: the stack that its signal interrupted. */
    struct stack_copy stacks[2];
    bool is_cut; /* the limit on the copy was reached */

    /* Set by the caller, for Python's frames; or NULL. It outlasts snapshot_free. */
    struct python_reader *python_reader;
    struct python_stack python;
};

/*
 * Reads a thread's state and, unless it runs, its place and at most `most_bytes` of its stack.
 * False if the thread is gone. It replaces what the snapshot held.
 */
bool snapshot_look(struct snapshot *snapshot, pid_t tid, size_t most_bytes);

/* For its tracer, after snapshot_look: adds the registers of the stopped thread, and its stack. */
void snapshot_add_registers(struct snapshot *snapshot, const struct registers *registers,
                            size_t most_bytes);

/* Whether the thread was not running, and has not run since. */
bool snapshot_still_holds(const struct snapshot *snapshot);

/* False unless the copies of the stack have all of the bytes. */
bool snapshot_read(const struct snapshot *snapshot, struct live_address from, void *to,
                   size_t size);

/* The system call that the thread is in, or NULL. The caller frees it. */
char *snapshot_name_call(const struct snapshot *snapshot);

void snapshot_free(struct snapshot *snapshot);

/* "running", "blocked", "stopped" or "exited". */
const char *thread_state_name(enum thread_state state);

#endif
