/*
 * What the parts of the compiler of shortcuts share. A shortcut has rax, rcx and rdx to itself, and
 * leaves the program's other registers alone. Each result is computed in rax.
 */
#ifndef ARCH_X86_64_SHORTCUT_WRITER_H
#define ARCH_X86_64_SHORTCUT_WRITER_H

#include "arch/x86_64/assembler.h"
#include "base/map.h"
#include "runtime/script/store.h"

#define WORD ((uint16_t)sizeof(uint64_t))
#define HALF ((uint16_t)sizeof(uint32_t))
#define UNKNOWN_COUNT UINT32_MAX
#define MOST_WORDS 40 /* of a key, a value or a copy */

/* What is known of a slot since the last place that a jump leads to. */
struct slot_fact {
    uint32_t slot;
    uint32_t write; /* the number of the one that gave it its value, among all writes */
    bool is_constant;
    uint64_t number;
};

/* The way on to a cache's next slot, which lies after the rest of the code. */
struct retry {
    label jumps;
    size_t search;
};

struct shortcut_writer {
    const struct script_task *task;
    uint64_t site;
    struct buffer *code;
    bool is_broken; /* an instruction could not be encoded */
    label gives_up;
    VECTOR(struct retry) retries;

    /* The code is written twice. The second time leaves out the writes that nothing has read. */
    bool is_final;
    uint32_t writes;
    uint32_t steps, most_steps; /* the instructions taken on so far, and those that had room */
    struct map read_writes, read_slots;

    VECTOR(struct slot_fact) facts;
    uint32_t in_rax;  /* the slot whose value is there too, or 0 */
    uint32_t changes; /* that the hit has made by here, or UNKNOWN_COUNT */
    bool has_time, has_changes, uses_cache, may_stop_short;
};

#define ASSEMBLE(w, mnemonic, ...)                                                     \
    ((w)->is_broken |=                                                                 \
     !assemble((w)->code, ZYDIS_MNEMONIC_##mnemonic, (machine_operand[]){__VA_ARGS__}, \
               sizeof((machine_operand[]){__VA_ARGS__}) / sizeof(machine_operand)))

#define RAX REGISTER(RAX)
#define RCX REGISTER(RCX)
#define RDX REGISTER(RDX)
#define EAX REGISTER(EAX)
#define ECX REGISTER(ECX)
#define EDX REGISTER(EDX)
#define AT(base, offset, size) in_memory(ZYDIS_REGISTER_##base, (int64_t)(offset), size)
#define IN_BLOCK(offset, size) in_memory(BLOCK_BASE, (int64_t)(offset), size)
#define OF_THREAD(member, size) IN_BLOCK(SCRIPT_SLOT_OF(member), size)

static inline void give_up_if(struct shortcut_writer *w, unsigned condition)
{
    assemble_jump(w->code, condition, &w->gives_up);
}

/* shortcut_values.c */

bool slot_is_constant(const struct shortcut_writer *w, uint32_t slot, uint64_t *out);
/* Where a slot's value is, other than in rax. A constant that is no immediate is put in `spare`. */
machine_operand slot_operand(struct shortcut_writer *w, uint32_t slot, machine_operand spare);
void load_slot(struct shortcut_writer *w, machine_operand to, uint32_t slot);
void put_rax(struct shortcut_writer *w, uint32_t slot);
void put_constant(struct shortcut_writer *w, uint32_t slot, uint64_t number);

/* This and write_map_instruction are false for an instruction that needs the C code. */
bool write_value_instruction(struct shortcut_writer *w, const struct script_instruction *now);

/* shortcut_maps.c */

bool write_map_instruction(struct shortcut_writer *w, const struct script_instruction *now);
void write_retries(struct shortcut_writer *w);

#endif
