/*
 * Long work for one process, such as planning a large program, must not keep the others waiting at
 * their stops. Only the tracer's thread can serve those, so the work goes to another thread.
 */
#ifndef ENGINE_ARMING_ASIDE_H
#define ENGINE_ARMING_ASIDE_H

#include "engine/arming/tracer.h"

/* It may use `process`, the binaries, the definitions and the kept plans, but not ptrace. */
typedef void aside_work(void *data);

/*
 * Returns when the work is done. If it `is_long`, the tracer meanwhile serves those stops of other
 * processes that need no planning. No thread of `process` is touched.
 */
void tracer_work_aside(struct tracer *tracer, const struct process *process, bool is_long,
                       aside_work *work, void *data);

#endif
