/* Writing machine code. Every address must be within JUMP_REACH of the code. */
#ifndef ARCH_EMIT_H
#define ARCH_EMIT_H

#include "arch/instruction.h"
#include "base/address.h"
#include "base/buffer.h"

#define JUMP_SIZE 5U
#define JUMP_REACH 0x7fff0000ULL
#define ROUTINE_CALL_SIZE 15U /* what emit_routine_call appends */
#define HOP_SIZE 2U
#define HOP_REACH 128U

/* Upper bounds, for sizing an arena. */
#define HOOK_MAX_SIZE 40U
#define MOVED_BYTE_MAX_SIZE 12U

struct emitter {
    struct buffer code;
    struct live_address start;
};

/* An instruction of the program, on its way to a stub. */
struct moved {
    struct instruction instruction;
    const uint8_t *bytes;
    struct live_address origin;
};

/* The distance in a jump or call that has been emitted, to be aimed again later. */
struct jump {
    uint32_t end;
};

static inline struct live_address emitter_here(const struct emitter *emitter)
{
    return LIVE_ADDRESS(emitter->start.value + emitter->code.size);
}

bool instruction_can_move(struct instruction instruction);

void emit_padding(struct emitter *emitter, size_t alignment);
struct jump emit_jump(struct emitter *emitter, struct live_address to);
void encode_jump(uint8_t bytes[JUMP_SIZE], struct live_address from, struct live_address to);
void emit_hop(struct emitter *emitter, struct live_address to);
void emit_call(struct emitter *emitter, struct live_address to);
void emit_aim(struct emitter *emitter, struct jump jump, struct live_address to);

/* Changes the flags. */
void emit_count(struct emitter *emitter, uint32_t block_offset);
void emit_routine_call(struct emitter *emitter, struct live_address routine, uint32_t word);
/* After the call of a hook whose verdict may be that its function returns. */
void emit_verdict(struct emitter *emitter);
/* These hand over a jump's target as well: the one in a slot, or an indirect jump's. */
void emit_slot_routine_call(struct emitter *emitter, struct live_address routine, uint32_t word,
                            struct live_address slot);
void emit_target_routine_call(struct emitter *emitter, struct live_address routine, uint32_t word,
                              const struct moved *jump);
/* This one hands over a register other than the stack pointer, or a word near where it points. */
struct pushed_register {
    uint8_t dwarf_number;
    bool is_pointer;
    int8_t offset;
};
void emit_register_routine_call(struct emitter *emitter, struct live_address routine, uint32_t word,
                                struct pushed_register value);

/* Keeps the length. Not for direct jumps, or calls. */
void emit_moved(struct emitter *emitter, const struct moved *moved);
/* A direct jump with the same condition. */
struct jump emit_moved_jump(struct emitter *emitter, const struct moved *moved,
                            struct live_address to);
/* The returned jump is taken if the branch would not be; otherwise what is emitted next runs. */
struct jump emit_unless_taken(struct emitter *emitter, const struct moved *moved);

/* A moved call is a push, the original return address in its place, and a jump to the callee. */
void emit_return_slot(struct emitter *emitter);
void emit_return_address(struct emitter *emitter, const struct moved *call);
void emit_callee_jump(struct emitter *emitter, const struct moved *call);

/* Around the hooks of a call that stayed in place, so that they see the stack from before it. */
void emit_hide_return_address(struct emitter *emitter);
void emit_reveal_return_address(struct emitter *emitter);

#endif
