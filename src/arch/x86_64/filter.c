/* Comparisons of registers, stack slots and constants, joined by && and ||. */
#include "arch/filter.h"

#include "arch/emit.h"
#include "arch/x86_64/assembler.h"
#include "arch/x86_64/inline.h"

enum {
    MAX_WEIGHT = 200
};

struct term {
    ZydisEncoderOperand operand;
    unsigned bits;
    bool is_signed; /* how it is extended to 64 bits */
};

static ZydisRegister register_of(uint64_t dwarf_number, unsigned bits)
{
    uint8_t number = register_encoding(dwarf_number);
    /* Zydis counts ah to bh among the byte registers. */
    if (bits == 8)
        return ZydisRegisterEncode(ZYDIS_REGCLASS_GPR8, number < 4 ? number : number + 4);
    return ZydisRegisterEncode(bits == 16   ? ZYDIS_REGCLASS_GPR16
                               : bits == 32 ? ZYDIS_REGCLASS_GPR32
                                            : ZYDIS_REGCLASS_GPR64,
                               number);
}

static bool is_general_register(const struct ir *ir)
{
    return ir->kind == IR_REGISTER && ir->number < 16;
}

static bool read_term(const struct ir *ir, struct term *out)
{
    *out = (struct term){.bits = ir->kind == IR_LOAD ? (unsigned)ir->number * 8 : 64};
    if (ir->kind == IR_EXTEND) {
        out->bits = (unsigned)ir->number;
        out->is_signed = ir->is_signed;
        ir = ir->operands[0];
    }
    if (out->bits != 8 && out->bits != 16 && out->bits != 32 && out->bits != 64)
        return false;
    if (is_general_register(ir)) {
        out->operand.type = ZYDIS_OPERAND_TYPE_REGISTER;
        out->operand.reg.value = register_of(ir->number, out->bits);
        return true;
    }
    if (ir->kind != IR_LOAD || !ir->is_trusted || ir->number * 8 < out->bits)
        return false;
    const struct ir *base = ir_base(ir->operands[0], &out->operand.mem.displacement);
    out->operand.type = ZYDIS_OPERAND_TYPE_MEMORY;
    out->operand.mem.size = (uint16_t)(out->bits / 8);
    out->operand.mem.base =
        is_general_register(base) ? register_of(base->number, 64) : ZYDIS_REGISTER_NONE;
    return is_general_register(base);
}

/* As the second operand beside `first`. */
static bool read_other(const struct ir *ir, const struct term *first, ZydisEncoderOperand *out)
{
    struct term term;
    if (ir->kind == IR_CONSTANT) {
        *out = (ZydisEncoderOperand){.type = ZYDIS_OPERAND_TYPE_IMMEDIATE};
        out->imm.u = fetch_extend(ir->number, first->bits, true);
        return fetch_extend(ir->number, first->bits, first->is_signed) == ir->number;
    }
    bool is_alike =
        read_term(ir, &term) && term.bits == first->bits && term.is_signed == first->is_signed;
    *out = term.operand;
    return is_alike;
}

static bool emit_instruction(struct buffer *code, ZydisMnemonic mnemonic, const struct ir *left,
                             const struct ir *right, struct term *first)
{
    machine_operand second;
    return read_term(left, first) && read_other(right, first, &second) &&
           assemble(code, mnemonic, (machine_operand[]){first->operand, second}, 2);
}

/* Sets the flags, and gives the condition that holds if the comparison does. */
static bool emit_comparison(struct buffer *code, const struct ir *ir, unsigned *condition)
{
    if (ir->kind != IR_BINARY || ir->operation < FETCH_EQUAL ||
        ir->operation > FETCH_GREATER_EQUAL_SIGNED)
        return false;
    const struct ir *left = ir->operands[0];
    const struct ir *right = ir->operands[1];
    const struct ir *inner =
        left->kind == IR_EXTEND && left->number >= 32 ? left->operands[0] : left;
    bool tests_mask = ir->operation <= FETCH_NOT_EQUAL && right->kind == IR_CONSTANT &&
                      !right->number && inner->kind == IR_BINARY && inner->operation == FETCH_AND &&
                      inner->operands[1]->kind == IR_CONSTANT &&
                      inner->operands[1]->number <= UINT32_MAX;
    struct term first;
    if (tests_mask ? !emit_instruction(code, ZYDIS_MNEMONIC_TEST, inner->operands[0],
                                       inner->operands[1], &first)
                   : !emit_instruction(code, ZYDIS_MNEMONIC_CMP, left, right, &first))
        return false;
    *condition = condition_of(ir->operation, first.is_signed || first.bits == 64);
    return true;
}

static bool is_constant(const struct ir *ir, bool truth)
{
    return ir->kind == IR_CONSTANT && ir->number == truth;
}

/*
 * Jumps only if the truth is `when`, and otherwise falls through. Gives true if it always does so;
 * false if some part was beyond it, so that falling through says nothing.
 */
static bool jump_if(struct buffer *code, const struct ir *ir, bool when, label *to)
{
    unsigned condition;
    if (ir->kind == IR_BINARY && ir->operation == FETCH_EQUAL && ir_is_truth(ir->operands[0]) &&
        is_constant(ir->operands[1], false))
        return jump_if(code, ir->operands[0], !when, to);
    if (emit_comparison(code, ir, &condition)) {
        assemble_jump(code, when ? condition : condition ^ NEGATED, to);
        return true;
    }
    if (ir->kind != IR_SELECT || !ir_is_truth(ir->operands[0]))
        return false;
    bool is_or = is_constant(ir->operands[1], true);
    if (!is_or && !is_constant(ir->operands[2], false))
        return false;
    const struct ir *second = ir->operands[is_or ? 2 : 1];
    if (when == is_or) {
        bool is_exact = jump_if(code, ir->operands[0], when, to);
        return jump_if(code, second, when, to) && is_exact;
    }
    SCOPED_FREE label past = {0};
    bool is_exact = jump_if(code, ir->operands[0], is_or, &past) && jump_if(code, second, when, to);
    place_label(code, &past, code->size);
    return is_exact;
}

void filter_compile(const struct ir *condition, struct buffer *out)
{
    SCOPED_FREE label skip = {0};
    size_t start = out->size;
    if (condition->weight <= MAX_WEIGHT)
        jump_if(out, condition, false, &skip);
    place_label(out, &skip, out->size + ROUTINE_CALL_SIZE);
    if (!skip.count)
        out->size = start;
}
