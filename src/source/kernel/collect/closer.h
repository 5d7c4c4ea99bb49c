/*
 * A process of its own that outlives sonde, to close or undo what sonde has set up in the kernel.
 *
 * The kernel waits for a grace period at the last close of each tracepoint, and for one at a time,
 * so that a wide glob takes half a minute to close. The closer can do that waiting. It also puts
 * settings back, which must happen even if sonde is killed.
 */
#ifndef SOURCE_KERNEL_COLLECT_CLOSER_H
#define SOURCE_KERNEL_COLLECT_CLOSER_H

#include <stddef.h>

/* Runs in a copy of a process that had threads, so it may neither allocate nor take a lock. */
typedef void closer_chore(void *data);

/*
 * Starts a process that has only these descriptors, and returns a socket to it; or -1. Once that is
 * closed, which should be after them, the process does the chore, if not NULL, and ends.
 */
int closer_start_with_chore(const int *descriptors, size_t count, closer_chore *chore, void *data);

static inline int closer_start(const int *descriptors, size_t count)
{
    return closer_start_with_chore(descriptors, count, NULL, NULL);
}

/* Closes the socket, and waits until the chore is done. */
void closer_finish(int *socket);

#endif
