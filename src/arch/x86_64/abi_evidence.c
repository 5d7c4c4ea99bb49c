/* What a function's code gives away of Microsoft's convention, which gcc's DWARF never mentions. */
#include "arch/abi.h"

#include <Zydis/Zydis.h>

struct scan {
    ZydisDecoder decoder;
    struct cursor code;
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static struct scan scan_of(struct cursor code)
{
    struct scan scan = {.code = code};
    ZydisDecoderInit(&scan.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return scan;
}

static bool next(struct scan *scan)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&scan->decoder, scan->code.at,
                                               cursor_left(&scan->code), &scan->head,
                                               scan->operands)) &&
           cursor_take(&scan->code, scan->head.length);
}

static bool is_part_of(ZydisRegister part, ZydisRegister whole)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part) == whole;
}

static bool writes(const struct scan *scan, ZydisRegister whole)
{
    for (size_t i = 0; i < scan->head.operand_count; i++)
        if (scan->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            is_part_of(scan->operands[i].reg.value, whole) &&
            (scan->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            return true;
    return false;
}

static bool leaves_block(const struct scan *scan)
{
    ZydisInstructionCategory category = scan->head.meta.category;
    return category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_UNCOND_BR ||
           category == ZYDIS_CATEGORY_RET;
}

/* The fourth integer argument's register is the first one's there. */
bool abi_code_takes_fourth_argument(struct cursor code)
{
    for (struct scan scan = scan_of(code);
         next(&scan) && !leaves_block(&scan) && !writes(&scan, ZYDIS_REGISTER_RCX);) {
        const ZydisDecodedOperand *operands = scan.operands;
        if (scan.head.mnemonic == ZYDIS_MNEMONIC_MOV &&
            operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operands[1].reg.value == ZYDIS_REGISTER_RCX)
            return true;
        for (size_t i = 0; i < scan.head.operand_count_visible; i++)
            if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                operands[i].mem.base == ZYDIS_REGISTER_RCX)
                return true;
    }
    return false;
}

bool abi_code_returns_reals_as_integer(struct cursor code)
{
    bool has_integer = false, may_have_vector = false, was_moved = false;
    for (struct scan scan = scan_of(code); next(&scan);) {
        const ZydisDecodedOperand *from = &scan.operands[1];
        if (scan.head.meta.category == ZYDIS_CATEGORY_RET && was_moved)
            return true;
        if (writes(&scan, ZYDIS_REGISTER_RAX)) {
            has_integer = true;
            was_moved = scan.head.meta.category == ZYDIS_CATEGORY_DATAXFER &&
                        from->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                        ZydisRegisterGetClass(from->reg.value) == ZYDIS_REGCLASS_XMM;
        }
        if (writes(&scan, ZYDIS_REGISTER_ZMM0) ||
            (leaves_block(&scan) && scan.head.meta.category != ZYDIS_CATEGORY_RET)) {
            may_have_vector = true;
            was_moved = false;
        }
    }
    return has_integer && !may_have_vector;
}

bool abi_code_may_set_second_result(struct cursor code)
{
    bool is_written = false;   /* since the last call */
    bool is_forwarded = false; /* both results are still those of that call */
    for (struct scan scan = scan_of(code); next(&scan);) {
        ZydisInstructionCategory category = scan.head.meta.category;
        bool is_call = category == ZYDIS_CATEGORY_CALL;
        bool branches = category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_COND_BR;
        int64_t to = scan.code.at - code.at + scan.operands[0].imm.value.s;
        bool is_tail_call = branches && (scan.operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
                                         (uint64_t)to >= cursor_left(&code));
        if (is_tail_call || ((branches || category == ZYDIS_CATEGORY_RET) && is_written) ||
            (leaves_block(&scan) && !is_call && is_forwarded))
            return true;
        is_written = !is_call && (is_written || writes(&scan, ZYDIS_REGISTER_RDX));
        is_forwarded = is_call || (is_forwarded && !writes(&scan, ZYDIS_REGISTER_RAX));
    }
    return false;
}
