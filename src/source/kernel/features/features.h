/* What this kernel lets this user do. Each is tried, never inferred from a version. */
#ifndef SOURCE_KERNEL_FEATURES_FEATURES_H
#define SOURCE_KERNEL_FEATURES_FEATURES_H

#include "base/error.h"
#include "source/kernel/system/perf_interface.h"

#include <stdbool.h>
#include <sys/types.h>

enum feature {
    FEATURE_LAUNCH,
    FEATURE_ATTACH,
    FEATURE_PERF_EVENTS,
    FEATURE_KERNEL_LEVEL,
    FEATURE_SYSTEM_WIDE,
    FEATURE_HARDWARE,
    FEATURE_BREAKPOINTS,
    FEATURE_LOCKED_MEMORY,
    FEATURE_LOSS_COUNTS,
    FEATURE_TRACEPOINTS,
    FEATURE_KPROBES,
    FEATURE_FUNCTION_GRAPH,
    FEATURE_UPROBES,
    FEATURE_KERNEL_SYMBOLS,
    FEATURE_BTF,
    FEATURE_KERNEL_DWARF,
    FEATURE_BPF,
    FEATURE_COUNT,
};

#define READING_FIELDS "reading the fields of this tracepoint"
#define MORE_LOCKED_MEMORY "Raise `ulimit -l`, or: sysctl kernel.perf_event_mlock_kb=8192"

/* NULL if it works; else what is wrong, and on a second line the way out. */
struct sonde_error *feature_check(enum feature feature);
bool feature_works(enum feature feature);

const char *feature_name(enum feature feature);
const char *feature_purpose(enum feature feature);

/* The error for `what` the kernel refused, which needs perf_event_paranoid to be at `most`. */
struct sonde_error *too_paranoid(const char *what, long most);

/* The system call. The descriptor is closed at an exec. */
int perf_event_open(struct perf_event_attr *attr, pid_t task, int cpu, int group,
                    unsigned long flags);

/* An event that does nothing, needs the least privilege, and is on the clock of all our events. */
struct perf_event_attr idle_event(void);

/* Whether the kernel accepts an event on this thread; if not, errno says why. */
bool event_can_be_opened(struct perf_event_attr attr);

#endif
