/* Tells a futex call that waits for a lock from the others, by its arguments and its stack. */
#ifndef SOURCE_LOCKS_FUTEX_CALLS_H
#define SOURCE_LOCKS_FUTEX_CALLS_H

#include "source/locks/lock_source.h"

struct futex_call {
    uint64_t address;
    uint32_t operation;
    uint32_t expected;
    uint32_t stack;
};

bool futex_operation_sleeps(uint32_t operation);

/* False for a wake, for an idle thread, and for a part of a wait that the hooks see as a whole. */
bool futex_call_awaits_lock(struct lock_source *source, const struct futex_call *call);

#endif
