/* linux/perf_event.h, with what newer kernels have added to it. */
#ifndef SOURCE_KERNEL_SYSTEM_PERF_INTERFACE_H
#define SOURCE_KERNEL_SYSTEM_PERF_INTERFACE_H

#include <linux/perf_event.h>

/* The kernel's are enumerators, so it cannot be asked whether it has them. These hide them. */
#define PERF_FORMAT_LOST (1U << 4)
#define PERF_SAMPLE_BRANCH_COUNTERS (1U << 19)
#define PERF_RECORD_CALLCHAIN_DEFERRED 22
#define PERF_CONTEXT_USER_DEFERRED ((__u64)-640)

#endif
