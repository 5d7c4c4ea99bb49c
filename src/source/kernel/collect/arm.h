/* Opens what a plan asks for, and accounts for what cannot be opened. */
#ifndef SOURCE_KERNEL_COLLECT_ARM_H
#define SOURCE_KERNEL_COLLECT_ARM_H

#include "source/kernel/collect/call_strings.h"

#include <sys/resource.h>

struct armed {
    struct event_plan plan;
    struct call_strings strings;
    struct target target;
    struct rings *rings; /* NULL if everything is counted */
    rlim_t file_limit;   /* as it was before we raised it, or 0 */
};

/* Nothing is enabled yet. It is an error that nothing could be opened, if `must_give_something`. */
struct sonde_error *arm(struct armed *armed, bool must_give_something);

void armed_free(struct armed *armed);

#endif
