#include "arch/instruction.h"

#include <Zydis/Zydis.h>

enum {
    NODE_SIZE = 256
};

#define STATUS_FLAGS                                                             \
    (ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_ZF | \
     ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF)

struct decoded {
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static bool is_based_on(const ZydisDecodedOperand *operand, ZydisRegister base)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == base;
}

static enum flow flow_of(const ZydisDecodedInstruction *head)
{
    bool direct = head->raw.imm[0].is_relative;
    switch (head->mnemonic) {
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_JMP:
        return direct ? FLOW_JUMP : FLOW_JUMP_INDIRECT;
    case ZYDIS_MNEMONIC_CALL:
        return direct ? FLOW_CALL : FLOW_CALL_INDIRECT;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_IRETQ:
        return FLOW_TRAP;
    default:
        return direct ? FLOW_BRANCH : FLOW_NEXT;
    }
}

static unsigned traits_of_kind(const ZydisDecodedInstruction *head)
{
    switch (head->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return TRAIT_PADDING;
    case ZYDIS_MNEMONIC_INT3:
        return TRAIT_PADDING | TRAIT_FIXED;
    case ZYDIS_MNEMONIC_ENDBR64:
        return TRAIT_BRANCH_MARKER | TRAIT_FIXED;
    /* A thread waits here, and cancellation and debuggers unwind from the address. */
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
        return TRAIT_SYSTEM_CALL | TRAIT_FIXED;
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_XBEGIN:
        return TRAIT_FIXED;
    case ZYDIS_MNEMONIC_POPFQ:
        return TRAIT_RESTORES_FLAGS;
    case ZYDIS_MNEMONIC_RDGSBASE:
    case ZYDIS_MNEMONIC_WRGSBASE:
        return TRAIT_USES_THREAD_BLOCK;
    default:
        return head->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ? TRAIT_FIXED : 0;
    }
}

static unsigned traits_of_flags(const ZydisDecodedInstruction *head)
{
    const ZydisAccessedFlags *flags = head->cpu_flags;
    if (!flags || head->mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        return 0;
    unsigned traits = flags->tested & STATUS_FLAGS ? TRAIT_READS_FLAGS : 0;
    unsigned written = flags->modified | flags->set_0 | flags->set_1 | flags->undefined;
    /* With a count of zero, these change nothing. */
    bool conditional = head->meta.category == ZYDIS_CATEGORY_SHIFT ||
                       head->meta.category == ZYDIS_CATEGORY_ROTATE ||
                       head->meta.category == ZYDIS_CATEGORY_STRINGOP;
    if (written & STATUS_FLAGS)
        traits |= TRAIT_CHANGES_FLAGS;
    if ((written & STATUS_FLAGS) == STATUS_FLAGS && !conditional)
        traits |= TRAIT_SETS_ALL_FLAGS;
    return traits;
}

static bool is_argument(const ZydisDecodedOperand *operand)
{
    return is_register(operand, ZYDIS_REGISTER_RDI) || is_register(operand, ZYDIS_REGISTER_RSI);
}

static unsigned traits_of_stack_move(const ZydisDecodedOperand *to, const ZydisDecodedOperand *from)
{
    if (is_register(from, ZYDIS_REGISTER_RSP))
        return TRAIT_COPIES_SP | (is_argument(to) ? TRAIT_COPIES_SP_TO_ARGUMENT : 0);
    if (!is_register(to, ZYDIS_REGISTER_RSP) || is_register(from, ZYDIS_REGISTER_RBP) ||
        is_based_on(from, ZYDIS_REGISTER_RBP) || is_based_on(from, ZYDIS_REGISTER_RSP))
        return 0;
    bool foreign = from->type == ZYDIS_OPERAND_TYPE_MEMORY || is_argument(from);
    return TRAIT_LOADS_SP | (foreign ? TRAIT_LOADS_FOREIGN_SP : 0);
}

static unsigned traits_of_operands(const struct decoded *decoded)
{
    const ZydisDecodedOperand *operands = decoded->operands;
    unsigned traits = 0;
    for (size_t i = 0; i < decoded->head.operand_count_visible; i++) {
        if (is_based_on(&operands[i], ZYDIS_REGISTER_RSP) ||
            is_register(&operands[i], ZYDIS_REGISTER_RSP))
            traits |= TRAIT_STACK_OPERAND;
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operands[i].mem.segment == ZYDIS_REGISTER_GS &&
            decoded->head.mnemonic != ZYDIS_MNEMONIC_NOP)
            traits |= TRAIT_USES_THREAD_BLOCK;
        if (operands[i].size >= 128 && operands[i].element_count > 1 &&
            (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY ||
             decoded->head.meta.category != ZYDIS_CATEGORY_DATAXFER))
            traits |= TRAIT_VECTOR;
    }
    if (decoded->head.mnemonic == ZYDIS_MNEMONIC_MOV)
        traits |= traits_of_stack_move(&operands[0], &operands[1]);
    if (decoded->head.mnemonic == ZYDIS_MNEMONIC_LEA &&
        is_based_on(&operands[1], ZYDIS_REGISTER_RSP) &&
        !is_register(&operands[0], ZYDIS_REGISTER_RSP))
        traits |= TRAIT_COPIES_SP;
    if (decoded->head.mnemonic == ZYDIS_MNEMONIC_ADD &&
        operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER)
        traits |= TRAIT_ADDS_REGISTERS;
    return traits;
}

static void find_reference(const struct decoded *decoded, struct instruction *out)
{
    const ZydisDecodedInstructionRaw *raw = &decoded->head.raw;
    bool without_base = false;
    for (size_t i = 0; i < decoded->head.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        without_base |= is_based_on(operand, ZYDIS_REGISTER_NONE);
        if (is_based_on(operand, ZYDIS_REGISTER_EIP))
            out->traits |= TRAIT_FIXED;
        if (!is_based_on(operand, ZYDIS_REGISTER_RIP))
            continue;
        bool computed = decoded->head.mnemonic == ZYDIS_MNEMONIC_LEA;
        out->reference = computed ? REFERENCE_ADDRESS : REFERENCE_MEMORY;
        out->reference_at = raw->disp.offset;
        return;
    }
    if (raw->imm[0].is_relative) {
        out->reference = raw->imm[0].size == 8 ? REFERENCE_SHORT_BRANCH : REFERENCE_LONG_BRANCH;
        out->reference_at = raw->imm[0].offset;
    } else if (raw->imm[0].size >= 32) {
        out->reference = REFERENCE_CONSTANT;
        out->reference_at = raw->imm[0].offset;
    } else if (raw->disp.size >= 32 &&
               (without_base || decoded->head.mnemonic == ZYDIS_MNEMONIC_LEA)) {
        out->reference = REFERENCE_CONSTANT;
        out->reference_at = raw->disp.offset;
    }
}

/* Everything but the numbers. Nothing that we note of an instruction depends on those. */
static size_t shape_length(const ZydisDecodedInstruction *head)
{
    if (head->raw.disp.size)
        return head->raw.disp.offset;
    return head->raw.imm[0].size ? head->raw.imm[0].offset : head->length;
}

static void remember(struct decoder *decoder, const uint8_t *shape, size_t length,
                     struct instruction instruction)
{
    VECTOR_EXTEND(&decoder->entries, NODE_SIZE);
    uint32_t node = 0;
    for (size_t i = 0; i + 1 < length; i++) {
        size_t slot = node + shape[i];
        if (decoder->entries.items[slot].instruction.decoded)
            return;
        if (!decoder->entries.items[slot].node) {
            size_t count = decoder->entries.count;
            VECTOR_EXTEND(&decoder->entries, count + NODE_SIZE);
            decoder->entries.items[slot].node = (uint32_t)count;
        }
        node = decoder->entries.items[slot].node;
    }
    decoder->entries.items[node + shape[length - 1]].instruction = instruction;
}

struct instruction decoder_learn(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
    static const struct instruction invalid = {.length = 1, .traits = TRAIT_FIXED, .decoded = 1};
    ZydisDecoder zydis;
    struct decoded decoded;
    ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!size ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&zydis, bytes, size, &decoded.head, decoded.operands)))
        return invalid;
    if (decoded.head.raw.imm[0].is_relative && decoded.head.raw.imm[0].size == 16)
        return invalid;
    struct instruction instruction = {
        .length = decoded.head.length,
        .flow = flow_of(&decoded.head),
        .traits = traits_of_kind(&decoded.head) | traits_of_flags(&decoded.head) |
                  traits_of_operands(&decoded),
        .decoded = 1,
    };
    find_reference(&decoded, &instruction);
    remember(decoder, bytes, shape_length(&decoded.head), instruction);
    return instruction;
}
