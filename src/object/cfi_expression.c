#include "object/cfi_expression.h"

#include <dwarf.h>

/* False for an operation that has no meaning without a unit of .debug_info, or is not known. */
static bool read_operands(struct cursor *code, unsigned pointer_size, Dwarf_Op *operation)
{
    switch (operation->atom) {
    case DW_OP_addr:
        operation->number = cursor_number(code, pointer_size);
        return true;
    case DW_OP_const1u:
    case DW_OP_deref_size:
    case DW_OP_pick:
        operation->number = cursor_u8(code);
        return true;
    case DW_OP_const1s:
        operation->number = (uint64_t)(int8_t)cursor_u8(code);
        return true;
    case DW_OP_const2u:
        operation->number = cursor_u16(code);
        return true;
    case DW_OP_const2s:
    case DW_OP_bra:
    case DW_OP_skip:
        operation->number = (uint64_t)(int16_t)cursor_u16(code);
        return true;
    case DW_OP_const4u:
        operation->number = cursor_u32(code);
        return true;
    case DW_OP_const4s:
        operation->number = (uint64_t)(int32_t)cursor_u32(code);
        return true;
    case DW_OP_const8u:
    case DW_OP_const8s:
        operation->number = cursor_u64(code);
        return true;
    case DW_OP_constu:
    case DW_OP_plus_uconst:
        operation->number = cursor_varint(code);
        return true;
    case DW_OP_consts:
    case DW_OP_breg0 ... DW_OP_breg31:
        operation->number = (uint64_t)cursor_sleb128(code);
        return true;
    case DW_OP_bregx:
        operation->number = cursor_varint(code);
        operation->number2 = (uint64_t)cursor_sleb128(code);
        return true;
    case DW_OP_deref:
    case DW_OP_dup ... DW_OP_over:
    case DW_OP_swap ... DW_OP_plus:
    case DW_OP_shl ... DW_OP_xor:
    case DW_OP_eq ... DW_OP_ne:
    case DW_OP_lit0 ... DW_OP_lit31:
    case DW_OP_nop:
        return true;
    default:
        return false;
    }
}

bool cfi_rule_operations(const struct cfi_rows *rows, const struct cfi_rule *rule,
                         dwarf_op_vector *out)
{
    out->count = 0;
    if (rule->kind == CFI_IN_REGISTER) {
        VECTOR_PUSH(out, (Dwarf_Op){DW_OP_bregx, rule->column, (uint64_t)rule->offset, 0});
        return true;
    }
    if (rule->kind != CFI_AT_EXPRESSION && rule->kind != CFI_IS_EXPRESSION)
        return false;
    struct cursor code = cursor_over(rule->expression, rule->expression_size);
    while (cursor_left(&code)) {
        Dwarf_Op operation = {.offset = rule->expression_size - cursor_left(&code)};
        operation.atom = cursor_u8(&code);
        if (!read_operands(&code, rows->fde.instructions.pointer_size, &operation))
            return false;
        VECTOR_PUSH(out, operation);
    }
    return out->count && !code.failed;
}
