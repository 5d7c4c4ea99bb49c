#include "arch/x86_64/stack_effect.h"

#include "arch/instruction.h"

#include <Zydis/Zydis.h>

#define WORD 8

static struct stack_effect effect(enum stack_effect_kind kind, int64_t value)
{
    return (struct stack_effect){.kind = kind, .value = (int32_t)value};
}

static ZydisRegister register_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER
               ? ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value)
               : ZYDIS_REGISTER_NONE;
}

static bool is_offset_from(const ZydisDecodedOperand *operand, ZydisRegister base)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == base &&
           operand->mem.index == ZYDIS_REGISTER_NONE;
}

static struct stack_effect write_to_sp(ZydisMnemonic mnemonic, const ZydisDecodedOperand *source)
{
    bool immediate = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (mnemonic == ZYDIS_MNEMONIC_SUB && immediate)
        return effect(EFFECT_GROW, source->imm.value.s);
    if (mnemonic == ZYDIS_MNEMONIC_ADD && immediate)
        return effect(EFFECT_GROW, -source->imm.value.s);
    if (mnemonic == ZYDIS_MNEMONIC_LEA && is_offset_from(source, ZYDIS_REGISTER_RSP))
        return effect(EFFECT_GROW, -source->mem.disp.value);
    if (mnemonic == ZYDIS_MNEMONIC_LEA && is_offset_from(source, ZYDIS_REGISTER_RBP))
        return effect(EFFECT_SP_FROM_FP, source->mem.disp.value);
    if (mnemonic == ZYDIS_MNEMONIC_MOV && register_of(source) == ZYDIS_REGISTER_RBP)
        return effect(EFFECT_SP_FROM_FP, 0);
    return effect(EFFECT_CHANGE_SP, 0);
}

static struct stack_effect effect_on_data(ZydisMnemonic mnemonic,
                                          const ZydisDecodedOperand *operands)
{
    bool writes = operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    ZydisRegister written = writes ? register_of(&operands[0]) : ZYDIS_REGISTER_NONE;
    ZydisRegister source = register_of(&operands[1]);
    if (written == ZYDIS_REGISTER_RSP)
        return write_to_sp(mnemonic, &operands[1]);
    bool stores = is_offset_from(&operands[0], ZYDIS_REGISTER_RSP);
    const ZydisDecodedOperand *slot = &operands[!stores], *moved = &operands[stores];
    if (mnemonic == ZYDIS_MNEMONIC_MOV && is_offset_from(slot, ZYDIS_REGISTER_RSP) &&
        moved->size == WORD * 8) {
        if (register_of(moved) == ZYDIS_REGISTER_RBP)
            return effect(stores ? EFFECT_STORE_FP : EFFECT_LOAD_FP, slot->mem.disp.value);
        if (register_of(moved) == ZYDIS_REGISTER_RBX)
            return effect(stores ? EFFECT_STORE_RBX : EFFECT_LOAD_RBX, slot->mem.disp.value);
    }
    if (written == ZYDIS_REGISTER_RBP) {
        if (mnemonic == ZYDIS_MNEMONIC_MOV && source == ZYDIS_REGISTER_RSP)
            return effect(EFFECT_SET_FP, 0);
        bool clears = mnemonic == ZYDIS_MNEMONIC_XOR && source == ZYDIS_REGISTER_RBP;
        return effect(clears ? EFFECT_CLEAR_FP : EFFECT_CHANGE_FP, 0);
    }
    if (mnemonic == ZYDIS_MNEMONIC_LEA && is_offset_from(&operands[1], ZYDIS_REGISTER_RIP))
        return effect(EFFECT_TAKE_ADDRESS, operands[1].mem.disp.value);
    return effect(EFFECT_NONE, 0);
}

static struct stack_effect push_or_pop(const ZydisDecodedOperand *operand, bool is_push)
{
    if (register_of(operand) == ZYDIS_REGISTER_RBP)
        return effect(is_push ? EFFECT_PUSH_FP : EFFECT_POP_FP, 0);
    if (register_of(operand) == ZYDIS_REGISTER_RBX)
        return effect(is_push ? EFFECT_PUSH_RBX : EFFECT_POP_RBX, 0);
    return effect(EFFECT_GROW, is_push ? WORD : -WORD);
}

static struct stack_effect effect_of(const ZydisDecodedInstruction *instruction,
                                     const ZydisDecodedOperand *operands)
{
    bool direct = operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    int64_t distance = direct ? operands[0].imm.value.s : 0;
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_POP:
        return push_or_pop(&operands[0], instruction->meta.category == ZYDIS_CATEGORY_PUSH);
    case ZYDIS_CATEGORY_CALL:
        return effect(EFFECT_CALL, distance);
    case ZYDIS_CATEGORY_UNCOND_BR:
        return effect(direct ? EFFECT_JUMP : EFFECT_INDIRECT_JUMP, distance);
    case ZYDIS_CATEGORY_COND_BR:
        return effect(EFFECT_BRANCH, distance);
    case ZYDIS_CATEGORY_RET:
        return effect(EFFECT_RETURN, 0);
    default:
        break;
    }
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_INT3:
        return effect(EFFECT_PADDING, 0);
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD2:
        return effect(EFFECT_STOP, 0);
    case ZYDIS_MNEMONIC_LEAVE:
        return effect(EFFECT_LEAVE, 0);
    default:
        return effect_on_data(instruction->mnemonic, operands);
    }
}

struct stack_effect stack_effect_read(struct cursor *code)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    struct stack_effect result = {.kind = EFFECT_STOP, .length = 1};
    if (ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code->at, cursor_left(code), &instruction,
                                            operands))) {
        result = effect_of(&instruction, operands);
        result.length = instruction.length;
    }
    cursor_take(code, result.length);
    return result;
}

unsigned instruction_writes(const uint8_t *bytes, size_t size)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction, operands)))
        return WRITES_STACK_POINTER | WRITES_RESULT;
    unsigned writes = 0;
    for (const ZydisDecodedOperand *operand = operands;
         operand < operands + instruction.operand_count; operand++) {
        if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        ZydisRegister whole = register_of(operand);
        if (whole == ZYDIS_REGISTER_RSP)
            writes |= WRITES_STACK_POINTER;
        if (whole == ZYDIS_REGISTER_RAX || whole == ZYDIS_REGISTER_ZMM0 ||
            operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            writes |= WRITES_RESULT;
    }
    return writes;
}
