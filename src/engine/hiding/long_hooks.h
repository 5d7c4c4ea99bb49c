/*
 * A signal takes a thread back to the start of its hook, so a hook that lasts longer than a timer's
 * period would never end. Such a hook is run with signals blocked. It returns through a detour that
 * unblocks them, so the mask is put back even if sonde is killed meanwhile.
 */
#ifndef ENGINE_HIDING_LONG_HOOKS_H
#define ENGINE_HIDING_LONG_HOOKS_H

#include "engine/ptrace/tracees.h"

/*
 * For a thread at the exit of a system call, whose registers `before` are those of the hook's call
 * of its routine. Leaves it at a later stop: past the hook, or before it again if the hook had to
 * wait or faulted.
 */
void thread_finish_hook(struct tracees *tracees, struct thread *thread,
                        const struct registers *before, const struct interruption *hook);

#endif
