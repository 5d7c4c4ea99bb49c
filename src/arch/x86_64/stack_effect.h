/* What an instruction does to the stack and to the flow of control. */
#ifndef ARCH_X86_64_STACK_EFFECT_H
#define ARCH_X86_64_STACK_EFFECT_H

#include "base/cursor.h"

enum stack_effect_kind {
    EFFECT_NONE,
    EFFECT_PADDING,
    EFFECT_GROW, /* by `value` bytes, perhaps fewer than none */
    EFFECT_PUSH_FP,
    EFFECT_PUSH_RBX,
    EFFECT_POP_FP,
    EFFECT_POP_RBX,
    /* To and from sp + `value`, as gcc does for a register that only some paths need. */
    EFFECT_STORE_FP,
    EFFECT_STORE_RBX,
    EFFECT_LOAD_FP,
    EFFECT_LOAD_RBX,
    EFFECT_SET_FP,     /* to sp */
    EFFECT_CLEAR_FP,   /* to zero */
    EFFECT_CHANGE_FP,  /* to anything else */
    EFFECT_SP_FROM_FP, /* sp = fp + `value` */
    EFFECT_CHANGE_SP,
    EFFECT_LEAVE,
    EFFECT_RETURN,
    EFFECT_STOP,
    EFFECT_INDIRECT_JUMP,
    /* For these, `value` is the distance from the instruction's end to its target, or 0. */
    EFFECT_CALL,
    EFFECT_JUMP,
    EFFECT_BRANCH,
    EFFECT_TAKE_ADDRESS,
};

struct stack_effect {
    int32_t value;
    uint8_t kind;
    uint8_t length;
};

/* Takes one instruction, or one byte that is none. */
struct stack_effect stack_effect_read(struct cursor *code);

#endif
