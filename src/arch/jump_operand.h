/* Where an indirect jump goes, in a form that a hook's C code can work out. Freestanding. */
#ifndef ARCH_JUMP_OPERAND_H
#define ARCH_JUMP_OPERAND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* base + index * scale + displacement. Registers have their DWARF numbers. */
struct jump_operand {
    int64_t displacement;
    uint8_t base;
    uint8_t index;
    uint8_t scale; /* 0 without an index */
    bool has_base;
    bool is_in_object; /* the displacement is a file address */
    bool is_in_memory; /* the sum is where the target is stored */
};

static inline uint64_t jump_operand_sum(const struct jump_operand *operand,
                                        const uint64_t *registers, uint64_t bias)
{
    uint64_t value = (uint64_t)operand->displacement + (operand->is_in_object ? bias : 0);
    if (operand->has_base)
        value += registers[operand->base];
    return value + (operand->scale ? registers[operand->index] * operand->scale : 0);
}

/* Of the instruction in `bytes`, which is at a file address. False if it has another form. */
bool jump_operand_decode(const uint8_t *bytes, size_t size, uint64_t address,
                         struct jump_operand *out);

#endif
