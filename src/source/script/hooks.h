/* Plans the hooks that run a script's programs. These are operations of the inner source. */
#ifndef SOURCE_SCRIPT_HOOKS_H
#define SOURCE_SCRIPT_HOOKS_H

#include "source/script/source.h"

enum skip_reason script_plan_want(struct round *round, size_t index, const struct want *want,
                                  const struct want_detail *detail);

/* Answers the thread's SCRIPT_FOLLOW, if it has one. */
void script_follow_tail(struct inner_source *inner, struct tracer *tracer, struct thread *thread);

#endif
