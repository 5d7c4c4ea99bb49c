#include "arch/x86_64/assembler.h"

#include "runtime/operation.h"

static bool is_in_block(const machine_operand *place)
{
    return place->type == ZYDIS_OPERAND_TYPE_MEMORY && place->mem.base == BLOCK_BASE;
}

/* Zydis would choose a shorter form, whose prefix for 32-bit addresses is slow to decode. */
static bool move_accumulator(struct buffer *code, const machine_operand *operands)
{
    bool stores = is_in_block(&operands[0]);
    const machine_operand *place = &operands[!stores], *other = &operands[stores];
    if (!is_in_block(place) || place->mem.index || other->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        (other->reg.value != ZYDIS_REGISTER_RAX && other->reg.value != ZYDIS_REGISTER_EAX))
        return false;
    const uint8_t bytes[] = {0x65, other->reg.value == ZYDIS_REGISTER_RAX ? 0x48 : 0x40,
                             stores ? 0x89 : 0x8b, 0x04, 0x25};
    buffer_append(code, bytes, sizeof bytes);
    buffer_append(code, &(int32_t){(int32_t)place->mem.displacement}, sizeof(int32_t));
    return true;
}

bool assemble(struct buffer *code, ZydisMnemonic mnemonic, const machine_operand *operands,
              size_t count)
{
    if (mnemonic == ZYDIS_MNEMONIC_MOV && move_accumulator(code, operands))
        return true;
    ZydisEncoderRequest request = {.machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
                                   .mnemonic = mnemonic,
                                   .operand_count = (uint8_t)count};
    for (size_t i = 0; i < count; i++) {
        request.operands[i] = operands[i];
        if (is_in_block(&operands[i])) {
            request.operands[i].mem.base = ZYDIS_REGISTER_NONE;
            request.prefixes = ZYDIS_ATTRIB_HAS_SEGMENT_GS;
        }
    }
    ZyanUSize size = ZYDIS_MAX_INSTRUCTION_LENGTH;
    if (!ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(&request, buffer_reserve(code, size), &size)))
        return false;
    code->size += size;
    return true;
}

unsigned condition_of(unsigned operation, bool may_be_signed)
{
    static const uint8_t conditions[][2] = {
        [FETCH_EQUAL] = {IF_EQUAL, IF_EQUAL},
        [FETCH_NOT_EQUAL] = {IF_EQUAL | NEGATED, IF_EQUAL | NEGATED},
        [FETCH_LESS] = {IF_BELOW, IF_BELOW},
        [FETCH_LESS_SIGNED] = {IF_BELOW, IF_LESS},
        [FETCH_LESS_EQUAL] = {IF_BELOW_OR_EQUAL, IF_BELOW_OR_EQUAL},
        [FETCH_LESS_EQUAL_SIGNED] = {IF_BELOW_OR_EQUAL, IF_LESS_OR_EQUAL},
        [FETCH_GREATER] = {IF_BELOW_OR_EQUAL | NEGATED, IF_BELOW_OR_EQUAL | NEGATED},
        [FETCH_GREATER_SIGNED] = {IF_BELOW_OR_EQUAL | NEGATED, IF_LESS_OR_EQUAL | NEGATED},
        [FETCH_GREATER_EQUAL] = {IF_BELOW | NEGATED, IF_BELOW | NEGATED},
        [FETCH_GREATER_EQUAL_SIGNED] = {IF_BELOW | NEGATED, IF_LESS | NEGATED},
    };
    return conditions[operation][may_be_signed];
}

void assemble_jump(struct buffer *code, unsigned condition, label *to)
{
    const uint8_t branch[] = {0x0f, (uint8_t)(0x80 | condition), 0, 0, 0, 0}; /* jcc rel32 */
    const uint8_t jump[] = {0xe9, 0, 0, 0, 0};
    buffer_append(code, condition == ALWAYS ? jump : branch,
                  condition == ALWAYS ? sizeof jump : sizeof branch);
    VECTOR_PUSH(to, code->size);
}

void place_label(struct buffer *code, const label *jumps, size_t at)
{
    VECTOR_EACH (end, jumps) {
        uint32_t distance = (uint32_t)(at - *end);
        memcpy(code->data + *end - sizeof distance, &distance, sizeof distance);
    }
}
