/*
 * A call that has done part of its work returns that part when its thread is stopped, where without
 * a tracer it would have gone on: a write to a full pipe, a recv with MSG_WAITALL. One on a socket
 * with a timeout fails. This works out the calls that do the rest.
 */
#ifndef PROCESS_SHORT_CALLS_H
#define PROCESS_SHORT_CALLS_H

#include "arch/remainder.h"
#include "process/waits.h"

struct short_call {
    pid_t pid, tid;
    const struct memory *memory;
    const struct registers *registers; /* at the end of the call */
    const struct broken_wait *wait;

    struct system_call own; /* the program's, which planning cuts down to what is left */
    /* The plan. Its deadline comes in set, if an earlier plan for this call had one. */
    struct remainder rest;
};

enum shortness {
    CALL_IS_WHOLE,
    CALL_HAS_PLAN,
    CALL_STAYS_SHORT, /* or it may be short, and there is no telling */
};

/* A quick test, which most calls fail. */
bool call_may_be_short(const struct registers *registers);
enum shortness short_call_plan(struct short_call *call);

#endif
