/*
 * A notice is a hook in which a thread waits for the tracer, because something is about to happen
 * that the tracer must know of: a library is loaded, say, or a seccomp filter installed.
 */
#ifndef ENGINE_ARMING_NOTICES_H
#define ENGINE_ARMING_NOTICES_H

#include "engine/arming/tracer.h"

/* If a thread at a clean stop is waiting in a notice, this acts on it. The registers are its own.
 */
void thread_serve_notice(struct tracer *tracer, struct thread *thread, struct registers *registers);

#endif
