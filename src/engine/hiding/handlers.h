/*
 * What a signal handler sees of a thread that was in a stub. A handler that looks at the PC, or
 * unwinds from it, is shown the program's own place. A jump may cover that, so the thread is sent
 * back to the stub when the handler returns. Others are left alone, and so do not depend on us.
 */
#ifndef ENGINE_HIDING_HANDLERS_H
#define ENGINE_HIDING_HANDLERS_H

#include "engine/ptrace/tracees.h"

/* For each signal that is passed on to the program, before either of the next two. */
void thread_note_signal(struct thread *thread, const struct registers *registers);

/* Changes registers that are in a stub to the program's own place, until the handler returns. */
bool thread_show_origin(struct thread *thread, struct registers *registers);
/* Leaves the stub's address in the signal's frame, unless the program's unwinder starts. */
void thread_defer_origin(struct thread *thread, const struct registers *registers);
/* The program's unwinder is starting: puts the program's own place in such a frame. */
void thread_will_unwind(struct thread *thread, const struct registers *registers);

/* Lets the stacks that probes take in the handler lead through these registers, to the program. */
void thread_note_stub_frame(const struct thread *thread, const struct registers *registers);

/* At the start of each system call while handlers are open, to catch their return. */
void thread_watch_handlers(struct thread *thread, const struct registers *registers);

#endif
