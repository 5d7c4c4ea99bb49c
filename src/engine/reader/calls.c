#include "engine/reader/calls.h"

/* An interpreter that only ever tail-calls would otherwise never end a call. */
enum {
    LONGEST_CHAIN = 65536
};
enum {
    LARGE_FRAME = 2048
};

void calls_make_way(struct begun_calls *stack, struct event_sink *sink, struct begun_call *call,
                    bool had_signal)
{
    while (stack->calls.count) {
        const struct begun_call *top = VECTOR_LAST(&stack->calls);
        if (top->sp > call->sp)
            return;
        if (top->sp < call->sp && had_signal) {
            call->on_other_stack = true;
            stack->other_stacks++;
            return;
        }
        bool is_tail_call = top->sp == call->sp && top->kind != RECORD_ENTER;
        if (is_tail_call && top->chain < LONGEST_CHAIN) {
            call->chain = top->chain + 1;
            return;
        }
        calls_end_top(stack, sink, is_tail_call ? EVENT_TAIL : EVENT_UNWOUND);
    }
}

bool calls_unwind_to_match(struct begun_calls *stack, struct event_sink *sink, uint64_t sp)
{
    uint32_t other_stacks = stack->other_stacks;
    for (size_t depth = stack->calls.count; depth > 0; depth--) {
        const struct begun_call *call = &stack->calls.items[depth - 1];
        if (call->sp > sp && !other_stacks)
            return false;
        other_stacks -= call->on_other_stack;
        if (call->sp != sp)
            continue;
        while (stack->calls.count > depth)
            calls_end_top(stack, sink, EVENT_UNWOUND);
        return true;
    }
    return false;
}

void calls_land(struct begun_calls *stack, struct event_sink *sink, uint64_t sp)
{
    /* Landing far below a handler's frames is leaving its stack for the one that it interrupted. */
    size_t keep = stack->calls.count;
    for (size_t depth = keep; stack->other_stacks && depth > 1; depth--) {
        const struct begun_call *call = &stack->calls.items[depth - 1];
        if (call->on_other_stack && sp + LARGE_FRAME < VECTOR_LAST(&stack->calls)->sp)
            keep = depth - 1;
    }
    while (stack->calls.count > keep || (stack->calls.count && VECTOR_LAST(&stack->calls)->sp < sp))
        calls_end_top(stack, sink, EVENT_UNWOUND);
}

void calls_end_all(struct begun_calls *stack, struct event_sink *sink)
{
    while (stack->calls.count)
        calls_end_top(stack, sink, EVENT_UNFINISHED);
}
