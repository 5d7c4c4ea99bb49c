/*
 * Python's frames at the moment of a sample. The kernel copies only the native stack, and by the
 * time that sonde reads a sample, the interpreter is in other functions.
 *
 * So once a target has Python, each CPU gets a thread of sonde, its lookout, which the kernel wakes
 * with each sample there. It takes the CPU before the sampled thread has run another instruction,
 * and reads that thread's frames. This needs no ptrace, and interrupts no system call.
 */
#ifndef SOURCE_KERNEL_COLLECT_LOOKOUTS_H
#define SOURCE_KERNEL_COLLECT_LOOKOUTS_H

#include "process/python_reader.h"
#include "source/kernel/collect/arm.h"

struct lookouts;

/* They begin when a process maps Python. NULL for a run that has no samples with stacks. */
struct lookouts *lookouts_new(struct armed *armed);

/* The rest accept NULL. This one is due before the rings are closed. */
void lookouts_free(struct lookouts *lookouts);

/* For a Python that the rings' records do not name. From any thread, any number of times. */
void lookouts_begin(struct lookouts *lookouts);

/* A time up to which every sample that the rings have given so far has been looked at. */
uint64_t lookouts_progress(struct lookouts *lookouts);

/* What was seen for a sample, which the caller frees with python_stack_delete; or NULL. */
struct python_stack *lookouts_take(struct lookouts *lookouts, const struct perf_record *sample);

/* At the end: tells of the samples for which they came too late. */
void lookouts_warn(struct lookouts *lookouts);

#endif
