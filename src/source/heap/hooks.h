/* Hooks on the allocators: at each entry, and wherever one can be seen to give its result. */
#ifndef SOURCE_HEAP_HOOKS_H
#define SOURCE_HEAP_HOOKS_H

#include "engine/program/inner_source.h"

void heap_plan_module(struct inner_source *source, struct round *round, size_t index);
void heap_write_settings(struct inner_source *source, const struct process *process);

/* If the thread's allocator is about to jump to code whose returns have no hooks yet, arms those.
 */
void heap_follow_tail(struct inner_source *source, struct tracer *tracer, struct thread *thread);
void heap_forget_tails(struct inner_source *source, const struct process *process);

#endif
