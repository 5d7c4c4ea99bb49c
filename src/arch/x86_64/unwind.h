#ifndef ARCH_X86_64_UNWIND_H
#define ARCH_X86_64_UNWIND_H

#include "runtime/stack_window.h"

/* In DWARF's order. */
enum unwind_register {
    UNWIND_RAX,
    UNWIND_RDX,
    UNWIND_RCX,
    UNWIND_RBX,
    UNWIND_RSI,
    UNWIND_RDI,
    UNWIND_FP,
    UNWIND_SP,
    UNWIND_R8,
    UNWIND_PC = 16,
    UNWIND_REGISTERS,
};

/*
 * Where the CFA is. The return address lies just below it, unless noted. The first three are plain:
 * the return address and the saved fp lie between their register and the CFA.
 */
enum unwind_kind {
    UNWIND_FROM_SP,            /* sp + offset */
    UNWIND_FROM_FP,            /* fp + offset */
    UNWIND_GUESS,              /* the same, in code that no table describes */
    UNWIND_FROM_REGISTER,      /* register `operand` + offset */
    UNWIND_THROUGH_SP,         /* *(sp + offset) + operand */
    UNWIND_THROUGH_FP,         /* *(fp + offset) + operand */
    UNWIND_PLT,                /* sp + offset, and a word more from byte `operand` of an entry on */
    UNWIND_RETURN_IN_REGISTER, /* sp + offset, with the return address in register `operand` */
    /* sp + offset, in a function that Go calls from between two instructions. A step goes to a
       byte into the second, since a frame is looked up a byte before its return address. */
    UNWIND_INTERRUPTS,
    UNWIND_SIGNAL, /* the kernel saved every register at sp */
    UNWIND_ROOT,
    UNWIND_UNKNOWN,
};

/*
 * Besides sp, only rbp and rbx are followed from frame to frame: compilers base frames on the
 * first, and the loader's trampolines on the second.
 */
struct unwind_rule {
    int32_t offset;
    uint8_t kind;
    uint8_t operand : 7;
    uint8_t slots_from_fp : 1; /* rather than from the CFA, in a realigned frame */
    int8_t fp_slot;            /* in words, or one of the two below */
    int8_t rbx_slot;
};

#define UNWIND_UNCHANGED (-1) /* the return address's slot, which is always safe to read */
#define UNWIND_LOST INT8_MIN
#define UNWIND_WORD 8
#define UNWIND_PLT_ENTRY 16

struct unwind_frame {
    uint64_t pc, sp, fp, rbx;
    /* The other registers are known only in the innermost frame, and in one that a signal hit. */
    const uint64_t *registers;
    uint64_t signal_context;
};

static inline struct unwind_rule unwind_rule_of_kind(enum unwind_kind kind)
{
    return (struct unwind_rule){0, kind, 0, 0, UNWIND_UNCHANGED, UNWIND_UNCHANGED};
}

/* At a function's first instruction, and at its return. */
static inline struct unwind_rule unwind_rule_at_entry(void)
{
    struct unwind_rule rule = unwind_rule_of_kind(UNWIND_FROM_SP);
    rule.offset = UNWIND_WORD;
    return rule;
}

static inline struct unwind_rule unwind_rule_by_frame_pointer(void)
{
    return (struct unwind_rule){2 * UNWIND_WORD, UNWIND_GUESS, 0, 0, -2, UNWIND_LOST};
}

/* Of Go code that has moved the stack pointer by `size`. A frame starts with the caller's fp. */
static inline struct unwind_rule unwind_rule_for_go_frame(int32_t size)
{
    struct unwind_rule rule = unwind_rule_at_entry();
    rule.offset += size;
    rule.fp_slot = size >= UNWIND_WORD ? -2 : UNWIND_UNCHANGED;
    return rule;
}

/* The same rule, of another kind if it is not as plain as its kind promises. */
static inline struct unwind_rule unwind_rule_checked(struct unwind_rule rule)
{
    bool is_plain = !rule.slots_from_fp && rule.fp_slot < 0 && rule.fp_slot != UNWIND_LOST &&
                    rule.offset >= -rule.fp_slot * UNWIND_WORD;
    if (rule.kind < UNWIND_GUESS && !is_plain) {
        rule.operand = rule.kind == UNWIND_FROM_SP ? UNWIND_SP : UNWIND_FP;
        rule.kind = UNWIND_FROM_REGISTER;
    }
    return rule;
}

/* Whether a step needs more of its frame than the pc, sp and fp. */
static inline bool unwind_needs_all_registers(struct unwind_rule rule)
{
    return (rule.kind == UNWIND_FROM_REGISTER || rule.kind == UNWIND_RETURN_IN_REGISTER) &&
           rule.operand == UNWIND_RBX;
}

static inline struct unwind_frame unwind_first_frame(const uint64_t registers[UNWIND_REGISTERS])
{
    return (struct unwind_frame){registers[UNWIND_PC],
                                 registers[UNWIND_SP],
                                 registers[UNWIND_FP],
                                 registers[UNWIND_RBX],
                                 registers,
                                 0};
}

/* From a function's first instruction or its return, on the running thread's own stack. */
static inline void unwind_leave_empty_frame(struct unwind_frame *frame)
{
    frame->pc = stack_word_at(frame->sp);
    frame->sp += UNWIND_WORD;
    frame->registers = 0;
}

/* Whether the pc is where the frame stands, rather than a return address just past its call. */
static inline bool unwind_is_exact(const struct unwind_frame *frame)
{
    return frame->registers || frame->signal_context;
}

/* Where a step to a frame with this sp finds the return address, and a saved register. */
static inline uint64_t unwind_return_slot(uint64_t sp)
{
    return sp - UNWIND_WORD;
}

static inline uint64_t unwind_slot(uint64_t sp, int8_t slot)
{
    return sp + (uint64_t)((int64_t)slot * UNWIND_WORD);
}

static inline bool unwind_saved_by_kernel(struct stack_window *stack, uint64_t context,
                                          unsigned number, uint64_t *out)
{
    /* For each register a nibble: its index in the gregs of a ucontext, which rip follows. */
    const uint64_t indexes = 0x76543210fa89becd;
    const uint64_t gregs = 40;
    uint64_t index = number == UNWIND_PC ? 16 : (indexes >> (4 * number)) & 0xf;
    return stack_read(stack, context + gregs + index * UNWIND_WORD, out);
}

static inline bool unwind_register(const struct unwind_frame *frame, struct stack_window *stack,
                                   unsigned number, uint64_t *out)
{
    if (number == UNWIND_RBX)
        *out = frame->rbx;
    else if (number == UNWIND_SP || number == UNWIND_FP)
        *out = number == UNWIND_SP ? frame->sp : frame->fp;
    else if (number >= UNWIND_PC || !unwind_is_exact(frame))
        return false;
    else if (frame->registers)
        *out = frame->registers[number];
    else
        return unwind_saved_by_kernel(stack, frame->signal_context, number, out);
    return true;
}

static inline bool unwind_unusual_cfa(const struct unwind_frame *frame, struct unwind_rule rule,
                                      struct stack_window *stack, uint64_t *cfa)
{
    uint64_t offset = (uint64_t)(int64_t)rule.offset;
    uint64_t base = frame->sp;
    bool found = true;
    switch (rule.kind) {
    case UNWIND_FROM_REGISTER:
        found = unwind_register(frame, stack, rule.operand, &base);
        break;
    case UNWIND_THROUGH_SP:
    case UNWIND_THROUGH_FP:
        found =
            stack_read(stack, (rule.kind == UNWIND_THROUGH_FP ? frame->fp : base) + offset, &base);
        offset = rule.operand;
        break;
    case UNWIND_PLT:
        offset += frame->pc % UNWIND_PLT_ENTRY >= rule.operand ? UNWIND_WORD : 0;
        break;
    default:
        found = rule.kind == UNWIND_RETURN_IN_REGISTER || rule.kind == UNWIND_INTERRUPTS;
    }
    *cfa = base + offset;
    return found;
}

/* A register that cannot be had becomes 1, which leads nowhere; 0 would mark the root. */
static inline uint64_t unwind_restore(struct stack_window *stack, uint64_t base, int8_t slot,
                                      uint64_t value)
{
    if (slot == UNWIND_UNCHANGED)
        return value;
    return slot != UNWIND_LOST && stack_read(stack, unwind_slot(base, slot), &value) ? value : 1;
}

static inline bool unwind_signal(struct unwind_frame *frame, struct stack_window *stack)
{
    struct unwind_frame hit = {.signal_context = frame->sp};
    bool found = unwind_saved_by_kernel(stack, frame->sp, UNWIND_PC, &hit.pc) &&
                 unwind_saved_by_kernel(stack, frame->sp, UNWIND_SP, &hit.sp) &&
                 unwind_saved_by_kernel(stack, frame->sp, UNWIND_FP, &hit.fp) &&
                 unwind_saved_by_kernel(stack, frame->sp, UNWIND_RBX, &hit.rbx);
    if (found)
        *frame = hit;
    return found;
}

static inline uint64_t unwind_plain_cfa(const struct unwind_frame *frame, struct unwind_rule rule)
{
    return (rule.kind == UNWIND_FROM_SP ? frame->sp : frame->fp) + (uint64_t)rule.offset;
}

/* Turns a frame into its caller. False, with the frame as it was, if there is none to be had. */
static inline bool unwind_step(struct unwind_frame *frame, struct unwind_rule rule,
                               struct stack_window *stack)
{
    if (rule.kind == UNWIND_SIGNAL)
        return unwind_signal(frame, stack);
    uint64_t cfa = unwind_plain_cfa(frame, rule);
    if (rule.kind > UNWIND_GUESS && !unwind_unusual_cfa(frame, rule, stack, &cfa))
        return false;
    uint64_t pc;
    bool found = rule.kind == UNWIND_RETURN_IN_REGISTER
                     ? unwind_register(frame, stack, rule.operand, &pc)
                     : cfa > frame->sp && stack_read(stack, unwind_return_slot(cfa), &pc);
    if (!found || !pc)
        return false;
    uint64_t base = rule.slots_from_fp ? frame->fp : cfa;
    *frame = (struct unwind_frame){
        .pc = pc + (rule.kind == UNWIND_INTERRUPTS),
        .sp = cfa,
        .fp = unwind_restore(stack, base, rule.fp_slot, frame->fp),
        .rbx = unwind_restore(stack, base, rule.rbx_slot, frame->rbx),
    };
    return true;
}

/* For a frame with no caller: whether that is because it is the first of its thread or fiber. */
static inline bool unwind_is_root(const struct unwind_frame *frame, struct unwind_rule rule,
                                  struct stack_window *stack)
{
    uint64_t cfa = unwind_plain_cfa(frame, rule);
    uint64_t pc;
    return rule.kind == UNWIND_ROOT ||
           (rule.kind < UNWIND_GUESS && stack_read(stack, unwind_return_slot(cfa), &pc) && !pc);
}

#endif
