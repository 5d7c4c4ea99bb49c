/*
 * Code that helps a thread past a fast timer (see engine/hiding/timers.h). Each detour ends by
 * putting the thread back where it belongs, so none needs the tracer once it has begun.
 */
#ifndef ARCH_DETOURS_H
#define ARCH_DETOURS_H

#include "arch/registers.h"

/* All of it. The `code` of the functions below is where a process has these bytes. */
const uint8_t *detour_code(size_t *size);

/* Whether a thread has the same PC and general registers at two stops. */
bool registers_show_no_progress(const struct registers *before, const struct registers *now);

/* Whether the kernel has just set a thread up to run a handler of `signal`. */
bool registers_start_handler(const struct registers *registers, int signal);

/*
 * For a thread at the entry of the system call that ends a handler of `signal`. If that signal is
 * pending again, the thread takes it with rt_sigtimedwait, and runs the handler once more in the
 * same frame. It asks rt_sigaction which the handler is.
 */
void detour_repeat_handler(struct registers *registers, struct live_address code, int signal);

/* What it takes to have a hook's routine return through code that puts back the signal mask. */
struct hook_detour {
    struct buffer frame; /* the mask and the registers to go on with, for the caller to free */
    struct live_address frame_place;
    struct registers in_routine;    /* at the routine's start */
    struct live_address return_to;  /* to be stored at the stack pointer of `in_routine` */
    struct registers after_routine; /* from which the thread restores the mask, and goes on */
};

#define DETOUR_CALL_SIZE 5

/*
 * `call` is the instruction at the PC of `before`, and `after` is the state once the hook is over.
 * False if the instruction is no direct call.
 */
bool detour_plan_hook(const struct registers *before, const uint8_t call[DETOUR_CALL_SIZE],
                      const struct registers *after, uint64_t signal_mask, struct live_address code,
                      struct hook_detour *out);

/*
 * A hook may make its function return. For a thread that is `now` in the detour, with `frame` as
 * that has left it, changes `after` accordingly.
 */
void detour_take_verdict(const struct registers *now, struct live_address code, struct cursor frame,
                         struct registers *after);

#endif
