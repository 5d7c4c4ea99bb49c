/*
 * The threads that are off the CPU already as a run begins. The kernel has no record of that, and
 * one that hangs has none later either, so each is given a departure at the start of the run.
 */
#ifndef SOURCE_KERNEL_DECODE_SLEEPERS_H
#define SOURCE_KERNEL_DECODE_SLEEPERS_H

#include "source/kernel/decode/decoder.h"

/* All zero is none. */
struct sleepers {
    VECTOR(struct sleeper) all;
};

/* Just after the thread's events were enabled: notes it if it is asleep. This is quick. */
void sleepers_look_at(struct sleepers *sleepers, pid_t pid, pid_t tid);

/*
 * Before any record is decoded: emits their departures as events of `point`, and forgets them. A
 * thread that has not stirred since is given the stack of its own code, which is read without
 * stopping it.
 */
void sleepers_emit(struct sleepers *sleepers, struct perf_decoder *decoder, uint32_t point,
                   bool with_stacks);

#endif
