/* Breakpoints that name a variable or a function in place of an address. */
#ifndef SOURCE_KERNEL_EVENTS_VARIABLE_H
#define SOURCE_KERNEL_EVENTS_VARIABLE_H

#include "source/kernel/events/event.h"

#include <sys/types.h>

/* Whether a program that has not started yet has it. */
struct sonde_error *variable_check(const char *name, const char *program,
                                   struct perf_event_attr attr);

/* Fills in a breakpoint's address, and its length if none was given. */
struct sonde_error *variable_in_process(const char *name, pid_t pid, struct perf_event_attr *attr);

/* The same for an event that names the kernel's, by kernel! or `by_default`; it then has no name.
 */
struct sonde_error *variable_find_if_in_kernel(struct kernel_event *event, bool by_default);

#endif
