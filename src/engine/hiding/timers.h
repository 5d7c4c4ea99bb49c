/*
 * Keeps a program going under a timer whose period is shorter than a ptrace stop.
 *
 * The kernel sets a timer going again when a thread takes its signal, and only then stops the
 * thread for the tracer. After a slow stop the next tick is already pending when the handler
 * returns, so the interrupted code never runs. Once that is seen, the thread is made to take the
 * pending tick with rt_sigtimedwait, which needs no stop. No timer is changed.
 */
#ifndef ENGINE_HIDING_TIMERS_H
#define ENGINE_HIDING_TIMERS_H

#include "engine/ptrace/tracees.h"

/*
 * At a signal, before anything else. True for a tick of such a timer that the program ignores, or
 * that merges with one whose handler has not begun. The thread is then ready to be resumed, and the
 * stop has no signal any more.
 */
bool thread_skip_needless_tick(struct tracees *tracees, struct thread *thread,
                               const struct registers *registers, struct stop *stop);

/*
 * At a signal that will be delivered, with the registers that its frame will hold. `undone` is the
 * hook that the thread has been taken back out of, or NULL.
 */
void thread_note_tick(struct thread *thread, const struct registers *registers, int signal,
                      const struct interruption *undone);

/* At the entry or exit of a system call, while the thread's `ticks.awaited` is set. */
void thread_follow_tick(struct tracees *tracees, struct thread *thread, const struct stop *stop);

#endif
