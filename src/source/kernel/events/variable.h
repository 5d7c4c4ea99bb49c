/* Breakpoints that name a variable or a function in place of an address. */
#ifndef SOURCE_KERNEL_EVENTS_VARIABLE_H
#define SOURCE_KERNEL_EVENTS_VARIABLE_H

#include "base/error.h"

#include <linux/perf_event.h>
#include <sys/types.h>

/* Whether a program that has not started yet has it. */
struct sonde_error *variable_check(const char *name, const char *program,
                                   struct perf_event_attr attr);

/* Each fills in a breakpoint's address, and its length if none was given. */
struct sonde_error *variable_in_process(const char *name, pid_t pid, struct perf_event_attr *attr);
struct sonde_error *variable_in_kernel(const char *name, struct perf_event_attr *attr);

#endif
