/*
 * /proc tells a sleeping thread's stack pointer and PC, and no other register. So the first frame
 * that is based on the frame pointer must be crossed without it, unless a callee has saved it.
 */
#ifndef UNWIND_FRAME_POINTER_H
#define UNWIND_FRAME_POINTER_H

#include "arch/snapshot.h"
#include "unwind/space.h"

/* What has been learnt of a space's code, by address. All zero is an empty one. */
struct frame_cache {
    struct map rules;
    struct map sizes;
};

void frame_cache_free(struct frame_cache *cache);

/*
 * For code that is unwound by its frame pointer alone, as Go's is: the rule that its instructions
 * give, which needs no fp and is right in a function that makes no frame too.
 */
struct unwind_rule frame_rule_by_code(struct space *space, struct frame_cache *cache,
                                      const struct unwind_frame *frame);

/*
 * Sets the frame's fp, and returns true, if the function's code shows how large its frame is.
 * Otherwise, as after alloca, it searches the stack, and sets the fp only if the calls from there
 * on fit each other.
 */
bool frame_pointer_recover(struct space *space, struct frame_cache *cache,
                           struct unwind_frame *frame, struct unwind_rule rule,
                           struct stack_window window);

#endif
