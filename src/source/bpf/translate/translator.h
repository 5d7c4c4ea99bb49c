/* What the parts of the back end for the kernel share. */
#ifndef SOURCE_BPF_TRANSLATE_TRANSLATOR_H
#define SOURCE_BPF_TRANSLATE_TRANSLATOR_H

#include "runtime/script/thread.h"
#include "source/bpf/translate/translate.h"

#define WORD 8

/* R0 has each result, and a call takes R1 to R5 and destroys them. The rest are kept. */
enum {
    R0,
    R1,
    R2,
    R3,
    R4,
    R5,
    R_CONTEXT,
    R_SCRATCH,
    R_CONTROL,
    R_KEPT,
    R_STACK
};

/* A place on the stack or in the scratch memory. */
struct area {
    uint8_t base;
    int32_t offset;
};

struct frame_word {
    struct area area;
    bool is_used;
    bool is_joined; /* to the next, since an instruction takes them as one block */
    bool has_address;
};

/* What the translator knows of one instruction of the bytecode. */
struct step {
    bool is_reached, is_target;
    uint32_t visit;    /* of the last search that came by */
    uint32_t position; /* of its translation */
};

struct fixup {
    uint32_t jump, step;
};

struct translator {
    const struct ebpf_request *request;
    const struct script_instruction *code;
    uint32_t count;
    struct ebpf_code *out;
    struct sonde_error *error;

    struct step *steps;
    uint32_t visits;
    struct frame_word *words; /* by the index in the frame */
    uint32_t stack_size;
    struct area spare; /* a word for a helper to read or write */
    struct area turns, key, record, register_copy;
    struct area failed, side; /* only in a generated script */
    VECTOR(struct fixup) fixups;

    uint32_t at; /* the index of the instruction in hand */
    const struct script_instruction *now;
    uint32_t held;   /* the slot whose value is in R0, or 0 */
    bool has_result; /* so that still holds at the next instruction */
};

/* assemble.c */

void put(struct translator *t, unsigned code, unsigned to, unsigned from, int64_t offset,
         int64_t immediate);
#define OPERATE(t, operation, to, from) put(t, BPF_ALU64 | (operation) | BPF_X, to, from, 0, 0)
#define OPERATE_WITH(t, operation, to, number) put(t, BPF_ALU64 | (operation), to, 0, 0, number)
#define LOAD_WORD(t, to, base, offset) put(t, BPF_LDX | BPF_MEM | BPF_DW, to, base, offset, 0)
#define STORE_WORD(t, base, offset, from) put(t, BPF_STX | BPF_MEM | BPF_DW, base, from, offset, 0)
#define STORE_NUMBER(t, base, offset, number) \
    put(t, BPF_ST | BPF_MEM | BPF_DW, base, 0, offset, number)
#define ATOMICALLY(t, operation, base, offset, from) \
    put(t, BPF_STX | BPF_ATOMIC | BPF_DW, base, from, offset, operation)
#define CONTROL(member) offsetof(struct ebpf_control, member)

static inline bool is_generated(const struct translator *t)
{
    return t->request->script->options.is_generated;
}

static inline bool fits_immediate(uint64_t number)
{
    return (int64_t)number == (int32_t)number;
}

void put_number(struct translator *t, unsigned to, uint64_t number);
void put_reference(struct translator *t, unsigned to, enum ebpf_reference reference);
/* R0 gets an int of this CPU, which is given as for FACT_CPU_INT. */
void take_cpu_int(struct translator *t, uint64_t variable);
void put_address(struct translator *t, unsigned to, struct area area);
void put_call(struct translator *t, enum bpf_func_id helper);
/* Makes the verifier forget that a register has a pointer, with which it allows little. */
void put_disguise(struct translator *t, unsigned which);

/* Each gives a jump forwards, for land_here. */
size_t put_jump_if(struct translator *t, unsigned condition, unsigned which, int32_t number);
size_t put_jump_on(struct translator *t, unsigned condition, unsigned left, unsigned right);
#define put_jump(t) put_jump_if(t, BPF_JA, 0, 0)
void land_here(struct translator *t, size_t jump);
void land_at(struct translator *t, size_t jump, size_t position);

/* Counts a trouble at the instruction in hand. It changes only R5. */
void put_trouble(struct translator *t, enum script_trouble trouble);
/* The same, if a register meets a condition. */
void put_trouble_if(struct translator *t, unsigned condition, unsigned which, int32_t number,
                    enum script_trouble trouble);
/* Fails the translation. `what` says of the kernel why the instruction in hand is not for it. */
void refuse_instruction(struct translator *t, const char *what);
void refuse_size(struct translator *t);

/* frame.c */

/* Finds what can be reached, and gives each word that it uses a place. */
void plan_frame(struct translator *t);
/* Whether no way on from an instruction reads the slot before it has been written. */
bool is_dead_from(struct translator *t, uint32_t index, uint32_t slot);
/* The same, but for the instruction itself. */
bool is_only_use(struct translator *t, uint32_t index, uint32_t slot);
/* The verifier refuses to read a word of the stack on a way that has not written it. */
void zero_unset_words(struct translator *t);
uint32_t following(const struct translator *t, uint32_t index);
bool is_in_frame(uint32_t slot);
struct area area_of(const struct translator *t, uint32_t slot);
static inline struct area area_after(struct area area, int64_t bytes)
{
    return (struct area){area.base, (int32_t)(area.offset + bytes)};
}

/* translate.c */

/* By its DWARF number. */
void take_register(struct translator *t, unsigned to, unsigned number);
/* Of an instruction's operands, the one for R0 must be loaded last. */
void take_slot(struct translator *t, unsigned to, uint32_t slot);
/* R0 is the result of the instruction in hand. */
void give_result(struct translator *t);
void put_return(struct translator *t);

/* tasks.c */

/* Ends the program for a task that the run is not for. */
void keep_to_scope(struct translator *t);
/* Tells the controller if the program has interrupted other code of the kernel. */
void note_interrupt(struct translator *t);
/* R0 gets the process as the controller numbers it; if it cannot see it, a number that none has. */
void take_process(struct translator *t);
/* R0 gets the command's process as the host numbers it. */
void take_command(struct translator *t);

/* numbers.c */

void translate_operation(struct translator *t);
/* For a comparison: a jump that is taken if its truth is `when`. */
size_t translate_comparison(struct translator *t, bool when);
bool is_whole_comparison(const struct script_instruction *instruction);
void translate_extension(struct translator *t);
void translate_bar(struct translator *t);

/* memory.c */

void put_zeros(struct translator *t, struct area area, uint64_t words);
void put_copy(struct translator *t, struct area to, struct area from, uint64_t words);
/* The same from slots, of which a single one may be a register's. */
void put_slots(struct translator *t, struct area to, uint32_t slot, uint64_t words);
void translate_load(struct translator *t);
void translate_bytes(struct translator *t);
void translate_text(struct translator *t);

/* entries.c: the instructions of maps. */

/* The one from SCRIPT_MAP_LOAD to SCRIPT_MAP_ADD that it amounts to, or 0. */
enum script_opcode entry_opcode(const struct script_instruction *instruction);
uint32_t key_area_words(const struct translator *t, const struct script_instruction *instruction);
void translate_entry(struct translator *t);

/* records.c: what goes into the ring. */

uint32_t record_area_words(const struct script_instruction *instruction);
void translate_action(struct translator *t);
void translate_join(struct translator *t);
void translate_stack(struct translator *t);

#endif
