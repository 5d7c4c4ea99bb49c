/* Which objects a process has loaded, and in what order its loader searches them. */
#ifndef ENGINE_ARMING_MODULES_H
#define ENGINE_ARMING_MODULES_H

#include "engine/arming/tracer.h"

/*
 * Brings the process's image up to date with its mappings. The arenas of objects that have gone are
 * appended to `orphans`, unless that is NULL, for the caller to unmap.
 */
void process_scan(struct tracer *tracer, struct process *process, pid_t tid, range_list *orphans);

/* The part of that which forgets the objects that have gone. */
void process_drop_unloaded(struct process *process, const struct process_maps *maps,
                           range_list *orphans);
/* The same where the mappings cannot be read: it forgets those whose jumps are not in memory. */
void process_drop_unpatched(struct process *process);

/* False while glibc's loader is in the middle of a change. */
bool process_loader_is_settled(const struct process *process);

#endif
