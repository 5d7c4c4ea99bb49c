/* The processes round a run's target: those that it takes in, and those to tell the user of. */
#ifndef TARGET_SCOPE_H
#define TARGET_SCOPE_H

#include "target/setup.h"

/* Appends the descendants of the run's `pids` that this user may trace, and warns of the rest. */
void scope_list_descendants(const struct run_setup *setup, pid_list *out);

/* Before attaching: of descendants that the run does not take in. */
void scope_warn_of_descendants(const struct run_setup *setup);

/* At the end of a command's run. `followed` is what the sources know of, perhaps with repeats. */
void scope_warn_of_survivors(const struct run_setup *setup, const pid_list *followed);

#endif
