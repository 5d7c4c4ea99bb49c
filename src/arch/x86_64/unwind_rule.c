/* Reduces a row of call frame information to one of the few shapes that real code uses. */
#include "arch/elf.h"

#include <dwarf.h>

#define MAX_OPERAND 127

static struct cursor expression_of(const struct cfi_rule *rule)
{
    return cursor_over(rule->expression, rule->expression_size);
}

static bool take_operation(struct cursor *expression, uint8_t operation)
{
    if (!cursor_left(expression) || *expression->at != operation)
        return false;
    return cursor_take(expression, 1);
}

/* What follows rsp + 8 in the linkers' rule for the PLT: + ((rip & 15) >= threshold) << 3. */
static bool is_plt_expression(struct cursor rest, uint8_t *threshold)
{
    bool starts = take_operation(&rest, DW_OP_breg16) && take_operation(&rest, 0) &&
                  take_operation(&rest, DW_OP_lit15) && take_operation(&rest, DW_OP_and);
    *threshold = cursor_u8(&rest) - DW_OP_lit0;
    return starts && *threshold < UNWIND_PLT_ENTRY && take_operation(&rest, DW_OP_ge) &&
           take_operation(&rest, DW_OP_lit3) && take_operation(&rest, DW_OP_shl) &&
           take_operation(&rest, DW_OP_plus) && !cursor_left(&rest);
}

static void set_cfa_from_register(struct unwind_rule *rule, unsigned column)
{
    if (column == UNWIND_SP) {
        rule->kind = UNWIND_FROM_SP;
    } else if (column == UNWIND_FP) {
        rule->kind = UNWIND_FROM_FP;
    } else if (column < UNWIND_PC) {
        rule->kind = UNWIND_FROM_REGISTER;
        rule->operand = column;
    }
}

static void set_cfa_from_expression(struct unwind_rule *rule, struct cursor expression)
{
    unsigned column = cursor_u8(&expression) - (unsigned)DW_OP_breg0;
    int64_t offset = cursor_sleb128(&expression);
    rule->offset = (int32_t)offset;
    uint8_t threshold;
    if (expression.failed || rule->offset != offset)
        return;
    if (!cursor_left(&expression)) {
        set_cfa_from_register(rule, column);
    } else if (column == UNWIND_SP && is_plt_expression(expression, &threshold)) {
        rule->kind = UNWIND_PLT;
        rule->operand = threshold;
    } else if ((column == UNWIND_SP || column == UNWIND_FP) &&
               take_operation(&expression, DW_OP_deref)) {
        bool adds = take_operation(&expression, DW_OP_plus_uconst);
        uint64_t addend = adds ? cursor_varint(&expression) : 0;
        if (expression.failed || cursor_left(&expression) || addend > MAX_OPERAND)
            return;
        rule->kind = column == UNWIND_SP ? UNWIND_THROUGH_SP : UNWIND_THROUGH_FP;
        rule->operand = addend;
    }
}

static int8_t slot_at(int64_t offset)
{
    int64_t words = offset / UNWIND_WORD;
    bool fits = offset % UNWIND_WORD == 0 && words > UNWIND_LOST && words <= INT8_MAX;
    return (int8_t)(fits && words != UNWIND_UNCHANGED ? words : UNWIND_LOST);
}

static int8_t slot_of(const struct unwind_rule *rule, const struct cfi_rule *saved)
{
    if (saved->kind == CFI_SAME)
        return UNWIND_UNCHANGED;
    if (saved->kind == CFI_AT_OFFSET && !rule->slots_from_fp) {
        /* Compilers do not say when an epilogue has popped a register. */
        bool popped = rule->kind == UNWIND_FROM_SP && (int64_t)rule->offset + saved->offset < 0;
        return (int8_t)(popped ? UNWIND_UNCHANGED : slot_at(saved->offset));
    }
    struct cursor expression = expression_of(saved);
    if (saved->kind != CFI_AT_EXPRESSION || !rule->slots_from_fp ||
        !take_operation(&expression, DW_OP_breg0 + UNWIND_FP))
        return UNWIND_LOST;
    int64_t offset = cursor_sleb128(&expression);
    return (int8_t)(expression.failed || cursor_left(&expression) ? UNWIND_LOST : slot_at(offset));
}

struct unwind_rule arch_unwind_rule(const struct cfi_rows *rows)
{
    const struct cfi_state *state = &rows->state;
    const struct cfi_rule *return_address = cfi_return_address(rows);
    if (rows->fde.cie->is_signal_frame && state->cfa.kind == CFI_IS_EXPRESSION)
        return unwind_rule_of_kind(UNWIND_SIGNAL);
    if (return_address->kind == CFI_UNDEFINED)
        return unwind_rule_of_kind(UNWIND_ROOT);

    struct unwind_rule rule = unwind_rule_of_kind(UNWIND_UNKNOWN);
    if (state->cfa.kind == CFI_IN_REGISTER) {
        rule.offset = state->cfa.offset;
        set_cfa_from_register(&rule, state->cfa.column);
    } else if (state->cfa.kind == CFI_IS_EXPRESSION) {
        set_cfa_from_expression(&rule, expression_of(&state->cfa));
    }
    /* gcc leaves a realigned frame's rules in place until the return, long after they hold. */
    bool left_frame = rule.kind == UNWIND_FROM_SP && rule.offset == UNWIND_WORD;
    if (!left_frame) {
        rule.slots_from_fp = state->registers[UNWIND_FP].kind == CFI_AT_EXPRESSION;
        rule.fp_slot = slot_of(&rule, &state->registers[UNWIND_FP]);
        rule.rbx_slot = slot_of(&rule, &state->registers[UNWIND_RBX]);
    }

    if (return_address->kind == CFI_IN_REGISTER && rule.kind == UNWIND_FROM_SP &&
        return_address->column < UNWIND_PC) {
        rule.kind = UNWIND_RETURN_IN_REGISTER;
        rule.operand = return_address->column;
    } else if (return_address->kind != CFI_AT_OFFSET || return_address->offset != -UNWIND_WORD) {
        return unwind_rule_of_kind(UNWIND_UNKNOWN);
    }
    return rule;
}
