/*
 * The kernel waits for a grace period at the last close of each tracepoint, and for one at a time,
 * so that a wide glob takes half a minute to close. A process of its own can do that waiting.
 */
#ifndef SOURCE_KERNEL_COLLECT_CLOSER_H
#define SOURCE_KERNEL_COLLECT_CLOSER_H

#include <stddef.h>

/*
 * Tries to start a process that has only these descriptors. It ends once the one that is returned
 * is closed, which should be after them; that may be -1.
 */
int closer_start(const int *descriptors, size_t count);

#endif
