#include "arch/jump_operand.h"

#include "arch/unwind.h"

#include <Zydis/Zydis.h>

static bool dwarf_number(ZydisRegister name, uint8_t *out)
{
    static const uint8_t first_eight[] = {UNWIND_RAX, UNWIND_RCX, UNWIND_RDX, UNWIND_RBX,
                                          UNWIND_SP,  UNWIND_FP,  UNWIND_RSI, UNWIND_RDI};
    if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15)
        return false;
    uint8_t encoding = (uint8_t)(name - ZYDIS_REGISTER_RAX);
    *out = encoding < UNWIND_R8 ? first_eight[encoding] : encoding;
    return true;
}

bool jump_operand_decode(const uint8_t *bytes, size_t size, uint64_t address,
                         struct jump_operand *out)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction jump;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &jump, operands)) ||
        jump.mnemonic != ZYDIS_MNEMONIC_JMP)
        return false;
    *out = (struct jump_operand){.has_base = true};
    if (operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER)
        return dwarf_number(operands[0].reg.value, &out->base);

    const ZydisDecodedOperandMem *memory = &operands[0].mem;
    if (operands[0].type != ZYDIS_OPERAND_TYPE_MEMORY || memory->segment == ZYDIS_REGISTER_FS ||
        memory->segment == ZYDIS_REGISTER_GS)
        return false;
    out->is_in_memory = true;
    out->is_in_object = memory->base == ZYDIS_REGISTER_RIP;
    out->displacement =
        memory->disp.value + (out->is_in_object ? (int64_t)address + jump.length : 0);
    out->has_base = dwarf_number(memory->base, &out->base);
    out->scale = dwarf_number(memory->index, &out->index) ? memory->scale : 0;
    return jump.address_width == 64;
}
