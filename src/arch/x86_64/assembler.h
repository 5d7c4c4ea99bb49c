/* Instructions by their names, for code that is generated from a program. */
#ifndef ARCH_X86_64_ASSEMBLER_H
#define ARCH_X86_64_ASSEMBLER_H

#include "base/buffer.h"

#include <Zydis/Zydis.h>

typedef ZydisEncoderOperand machine_operand;

/* In place of a base register: the thread's block, by way of %gs. */
#define BLOCK_BASE ZYDIS_REGISTER_GS

#define REGISTER(name) in_register(ZYDIS_REGISTER_##name)

static inline machine_operand in_register(ZydisRegister name)
{
    return (machine_operand){ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = name};
}

static inline machine_operand immediate(uint64_t number)
{
    return (machine_operand){ZYDIS_OPERAND_TYPE_IMMEDIATE, .imm.u = number};
}

/* For an instruction on 32 bits. */
static inline machine_operand half_immediate(uint32_t number)
{
    return immediate((uint64_t)(int64_t)(int32_t)number);
}

static inline bool fits_immediate(uint64_t number)
{
    return number == (uint64_t)(int64_t)(int32_t)number;
}

/* `size` bytes at base + index * scale + offset. */
static inline machine_operand indexed(ZydisRegister base, ZydisRegister index, uint8_t scale,
                                      int64_t offset, uint16_t size)
{
    return (machine_operand){ZYDIS_OPERAND_TYPE_MEMORY, .mem = {base, index, scale, offset, size}};
}

static inline machine_operand in_memory(ZydisRegister base, int64_t offset, uint16_t size)
{
    return indexed(base, ZYDIS_REGISTER_NONE, 0, offset, size);
}

/* False, with nothing appended, if the CPU has no such instruction. */
bool assemble(struct buffer *code, ZydisMnemonic mnemonic, const machine_operand *operands,
              size_t count);

/* The CPU's numbers for conditions. The low bit negates one. */
enum condition_code {
    IF_BELOW = 0x2,
    IF_EQUAL = 0x4,
    IF_BELOW_OR_EQUAL = 0x6,
    IF_LESS = 0xc,
    IF_LESS_OR_EQUAL = 0xe,
    NEGATED = 1,
    ALWAYS = 0x10,
};

/* For a comparison of integers among the fetch_operations. */
unsigned condition_of(unsigned operation, bool may_be_signed);

/* The ends of the jumps that lead to one spot. */
typedef VECTOR(size_t) label;

void assemble_jump(struct buffer *code, unsigned condition, label *to);
void place_label(struct buffer *code, const label *jumps, size_t at);

#endif
