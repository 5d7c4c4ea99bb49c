/* What the patcher needs to know of an instruction. */
#ifndef ARCH_INSTRUCTION_H
#define ARCH_INSTRUCTION_H

#include "base/cursor.h"
#include "base/vector.h"

#define INSTRUCTION_MAX_LENGTH 15

enum flow {
    FLOW_INVALID,
    FLOW_NEXT,
    FLOW_BRANCH, /* conditional */
    FLOW_CALL,
    FLOW_CALL_INDIRECT,
    /* None of the rest goes on to the next instruction. */
    FLOW_JUMP,
    FLOW_JUMP_INDIRECT,
    FLOW_RETURN,
    FLOW_TRAP,
};

/* The address that an instruction holds. */
enum reference {
    REFERENCE_NONE,
    REFERENCE_SHORT_BRANCH,
    REFERENCE_LONG_BRANCH,
    REFERENCE_ADDRESS,  /* computed from the PC */
    REFERENCE_MEMORY,   /* read or written relative to the PC */
    REFERENCE_CONSTANT, /* a number large enough to be an address */
};

enum trait {
    TRAIT_PADDING = 1 << 0,
    TRAIT_FIXED = 1 << 1, /* must run where it is */
    TRAIT_BRANCH_MARKER = 1 << 2,
    TRAIT_SYSTEM_CALL = 1 << 3,
    TRAIT_READS_FLAGS = 1 << 4,
    TRAIT_CHANGES_FLAGS = 1 << 5,
    TRAIT_SETS_ALL_FLAGS = 1 << 6,
    TRAIT_ADDS_REGISTERS = 1 << 7,
    TRAIT_STACK_OPERAND = 1 << 8,
    TRAIT_COPIES_SP = 1 << 9,
    TRAIT_LOADS_SP = 1 << 10,
    TRAIT_LOADS_FOREIGN_SP = 1 << 11,  /* from an argument, or from memory outside the frame */
    TRAIT_USES_THREAD_BLOCK = 1 << 12, /* the register that finds our per-thread state */
    TRAIT_RESTORES_FLAGS = 1 << 13,
    TRAIT_VECTOR = 1 << 14, /* works on several elements at once */
    TRAIT_COPIES_SP_TO_ARGUMENT = 1 << 15,
};

struct instruction {
    uint32_t length : 4;
    uint32_t flow : 4;
    uint32_t reference : 3;
    uint32_t reference_at : 4; /* where in the instruction its bytes are */
    uint32_t traits : 16;
    uint32_t decoded : 1;
};

union decoder_entry {
    struct instruction instruction;
    uint32_t node; /* while the instruction is not `decoded`; 0 if nothing is known yet */
};

/*
 * The disassembler's answers, in a trie over the bytes that come before an instruction's numbers.
 * Whole objects are decoded to arm one function, and the trie is several times faster than asking
 * again. All zero is an empty one.
 */
struct decoder {
    VECTOR(union decoder_entry) entries; /* 256 for each node */
};

struct instruction decoder_learn(struct decoder *decoder, const uint8_t *bytes, size_t size);

/* An invalid instruction has the length 1. */
static inline struct instruction instruction_decode(struct decoder *decoder, const uint8_t *bytes,
                                                    size_t size)
{
    if (UNLIKELY(size < INSTRUCTION_MAX_LENGTH || !decoder->entries.count))
        return decoder_learn(decoder, bytes, size);
    union decoder_entry entry = {.node = 0};
    for (const uint8_t *at = bytes;; at++) {
        entry = decoder->entries.items[entry.node + *at];
        if (entry.instruction.decoded)
            return entry.instruction;
        if (UNLIKELY(!entry.node))
            return decoder_learn(decoder, bytes, size);
    }
}

enum instruction_write {
    WRITES_STACK_POINTER = 1 << 0,
    WRITES_RESULT = 1 << 1, /* a register in which functions return theirs, or memory */
};

/* Bits of enum instruction_write; all of them for what cannot be decoded. This is slow. */
unsigned instruction_writes(const uint8_t *bytes, size_t size);

static inline bool instruction_falls_through(struct instruction instruction)
{
    return instruction.flow != FLOW_INVALID && instruction.flow < FLOW_JUMP;
}

static inline bool instruction_is_call(struct instruction instruction)
{
    return instruction.flow == FLOW_CALL || instruction.flow == FLOW_CALL_INDIRECT;
}

static inline bool instruction_is_direct_jump(struct instruction instruction)
{
    return instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH;
}

/* The address that it holds, given that it starts at `address`. */
static inline uint64_t instruction_reference(struct instruction instruction, const uint8_t *bytes,
                                             uint64_t address)
{
    uint64_t end = address + instruction.length;
    if (instruction.reference == REFERENCE_SHORT_BRANCH)
        return end + (uint64_t)(int8_t)bytes[instruction.reference_at];
    int32_t number;
    memcpy(&number, bytes + instruction.reference_at, sizeof number);
    return instruction.reference == REFERENCE_CONSTANT ? (uint32_t)number : end + (uint64_t)number;
}

/* The number that one with REFERENCE_MEMORY stores there, if it could be an address; else 0. */
static inline uint64_t instruction_constant(struct instruction instruction, const uint8_t *bytes)
{
    uint32_t number = 0;
    if (instruction.length == instruction.reference_at + 2 * sizeof number)
        memcpy(&number, bytes + instruction.length - sizeof number, sizeof number);
    return number;
}

#endif
