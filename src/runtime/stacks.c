#include "runtime/stacks.h"

#include "arch/inline.h"
#include "runtime/ring.h"

#include <asm/errno.h>
#include <asm/unistd.h>

#define SIGNAL_SET_SIZE 8

bool unwinder_can_read(uint64_t page)
{
    /* It copies the set before it refuses the operation, and changes nothing. */
    return page && raw_system_call(__NR_rt_sigprocmask, (uint64_t)-1, page, 0, SIGNAL_SET_SIZE, 0,
                                   0) == -EINVAL;
}

uint8_t *stack_note_write(uint8_t *to, struct thread_block *block, uint64_t pc,
                          enum stack_start start)
{
    struct stack_scratch *scratch = stack_scratch_of(block);
    struct unwinder *unwinder = &scratch->unwinder;
    const struct stack_area *area = target_pointer(scratch->area);
    if (!scratch->is_sound)
        unwinder_reset(unwinder);
    scratch->is_sound = false;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);

    const struct control *control = target_pointer(block->control);
    unwinder->cannot_ask = control->no_system_calls;
    struct unwind_frame frame = unwind_first_frame(block->registers);
    frame.pc = pc;
    if (start == STACK_FROM_CALLER)
        unwind_leave_empty_frame(&frame);
    struct stack_change change =
        unwinder_capture(unwinder, &area->map, &frame, start == STACK_FROM_ENTRY);

    uint32_t depth = unwinder->depth;
    struct stack_note note = {unwinder->generation, (uint16_t)change.kept,
                              (uint16_t)(depth - change.kept), change.truncated};
    __builtin_memcpy(to, &note, sizeof note);
    to += sizeof note;
    for (uint32_t i = change.kept; i < depth; i++, to += sizeof(uint64_t))
        __builtin_memcpy(to, &unwinder->frames[i].item, sizeof(uint64_t));
    return to;
}

bool ring_write_with_stack(struct thread_block *block, uint32_t word, const void *data,
                           uint32_t size)
{
    struct stack_scratch *scratch = stack_scratch_of(block);
    bool written = ring_write(block, word, data, size);
    if (!written)
        unwinder_forget(&scratch->unwinder);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    scratch->is_sound = true;
    return written;
}
