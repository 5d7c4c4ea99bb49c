/*
 * The runtime's C code runs on a stack of its own, so a sample there has no callers. But its hook
 * takes the stack too, for an event that is its thread's last before the sample, or the first
 * after.
 */
#ifndef TARGET_BORROWED_STACK_H
#define TARGET_BORROWED_STACK_H

#include "stream/catalog.h"

/* An event's flag between the kernel's source and the merge, which clears it. */
#define EVENT_LACKS_CALLERS (1 << 7)

/*
 * The sample's stack, with the callers that those two events' stacks agree on. One that was taken
 * somewhere else, or is 0, has no say.
 */
uint32_t borrow_callers(struct catalog *catalog, uint32_t sampled, uint32_t before, uint32_t after);

#endif
