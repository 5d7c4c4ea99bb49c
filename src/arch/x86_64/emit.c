#include "arch/emit.h"

#include "arch/x86_64/inline.h"
#include "arch/x86_64/routines.h"

enum opcode {
    ESCAPE = 0x0f,
    PREFIX_NOTRACK = 0x3e,
    PREFIX_REX = 0x40,
    PUSH_REGISTER = 0x50,
    PREFIX_GS = 0x65,
    PUSH_WORD = 0x68,
    BRANCH_SHORT = 0x70,
    BRANCH_LONG = 0x80,
    RETURN = 0xc3,
    TRAP = 0xcc,
    CALL = 0xe8,
    JUMP = 0xe9,
    JUMP_SHORT = 0xeb,
    PREFIX_BND = 0xf2,
    INDIRECT = 0xff,
};

/* The middle bits of the byte after INDIRECT. */
enum indirect_operation {
    OPERATION_JUMP = 4 << 3,
    OPERATION_PUSH = 6 << 3,
    OPERATION = 7 << 3
};

enum {
    CONDITION = 0x0f
};

#define EMIT(emitter, ...)                                      \
    do {                                                        \
        const uint8_t bytes_[] = {__VA_ARGS__};                 \
        buffer_append(&(emitter)->code, bytes_, sizeof bytes_); \
    } while (0)

static void emit_word(struct emitter *emitter, uint32_t word)
{
    buffer_append(&emitter->code, &word, sizeof word);
}

/* Stores the way to an address at `at`, for an instruction that ends at `end`. */
static void store_distance(struct emitter *emitter, size_t at, size_t end, struct live_address to)
{
    uint32_t distance = (uint32_t)(to.value - (emitter->start.value + end));
    memcpy(emitter->code.data + at, &distance, sizeof distance);
}

void emit_aim(struct emitter *emitter, struct jump jump, struct live_address to)
{
    store_distance(emitter, jump.end - sizeof(uint32_t), jump.end, to);
}

static struct jump emit_distance(struct emitter *emitter, struct live_address to)
{
    emit_word(emitter, 0);
    struct jump jump = {(uint32_t)emitter->code.size};
    emit_aim(emitter, jump, to);
    return jump;
}

static struct live_address referred(const struct moved *moved)
{
    return LIVE_ADDRESS(
        instruction_reference(moved->instruction, moved->bytes, moved->origin.value));
}

bool instruction_can_move(struct instruction instruction)
{
    /* A moved call pushes before it reads its operand. */
    return !(instruction.traits & TRAIT_FIXED) &&
           !(instruction.flow == FLOW_CALL_INDIRECT && (instruction.traits & TRAIT_STACK_OPERAND));
}

void emit_padding(struct emitter *emitter, size_t alignment)
{
    size_t size = -emitter_here(emitter).value & (alignment - 1);
    memset(buffer_reserve(&emitter->code, size), TRAP, size);
    emitter->code.size += size;
}

struct jump emit_jump(struct emitter *emitter, struct live_address to)
{
    EMIT(emitter, JUMP);
    return emit_distance(emitter, to);
}

void encode_jump(uint8_t bytes[JUMP_SIZE], struct live_address from, struct live_address to)
{
    uint32_t distance = (uint32_t)(to.value - (from.value + JUMP_SIZE));
    bytes[0] = JUMP;
    memcpy(bytes + 1, &distance, sizeof distance);
}

void emit_hop(struct emitter *emitter, struct live_address to)
{
    EMIT(emitter, JUMP_SHORT, (uint8_t)(to.value - emitter_here(emitter).value - HOP_SIZE));
}

void emit_call(struct emitter *emitter, struct live_address to)
{
    EMIT(emitter, CALL);
    emit_distance(emitter, to);
}

void emit_count(struct emitter *emitter, uint32_t block_offset)
{
    EMIT(emitter, PREFIX_GS, 0x48, 0xff, 0x04, 0x25); /* inc qword ptr gs:[offset] */
    emit_word(emitter, block_offset);
}

static void emit_add_to_sp(struct emitter *emitter, int8_t amount)
{
    EMIT(emitter, 0x48, 0x8d, 0x64, 0x24, (uint8_t)amount); /* lea rsp, [rsp + amount] */
}

static void emit_push(struct emitter *emitter, uint32_t word)
{
    EMIT(emitter, PUSH_WORD);
    emit_word(emitter, word);
}

/* An indirect jump's or call's operand, under another operation. */
static void emit_with_operand(struct emitter *emitter, const struct moved *moved,
                              enum indirect_operation operation)
{
    const uint8_t *at = moved->bytes;
    const uint8_t *end = at + moved->instruction.length;
    for (; *at != INDIRECT; at++)
        if (*at != PREFIX_BND && (*at != PREFIX_NOTRACK || operation == OPERATION_JUMP))
            EMIT(emitter, *at);
    EMIT(emitter, INDIRECT, (at[1] & ~OPERATION) | operation);
    if (moved->instruction.reference == REFERENCE_MEMORY)
        emit_distance(emitter, referred(moved));
    else
        buffer_append(&emitter->code, at + 2, (size_t)(end - at - 2));
}

void emit_routine_call(struct emitter *emitter, struct live_address routine, uint32_t word)
{
    emit_add_to_sp(emitter, -RED_ZONE);
    emit_push(emitter, word);
    emit_call(emitter, routine);
}

void emit_verdict(struct emitter *emitter)
{
    EMIT(emitter, JUMP_SHORT, 1, RETURN);
}

void emit_slot_routine_call(struct emitter *emitter, struct live_address routine, uint32_t word,
                            struct live_address slot)
{
    emit_add_to_sp(emitter, -RED_ZONE);
    EMIT(emitter, INDIRECT, OPERATION_PUSH | 0x05); /* push qword ptr [rip + distance] */
    emit_distance(emitter, slot);
    emit_push(emitter, word);
    emit_call(emitter, routine);
}

void emit_target_routine_call(struct emitter *emitter, struct live_address routine, uint32_t word,
                              const struct moved *jump)
{
    emit_add_to_sp(emitter, -RED_ZONE);
    if (jump->instruction.traits & TRAIT_STACK_OPERAND)
        emit_push(emitter, 0);
    else
        emit_with_operand(emitter, jump, OPERATION_PUSH);
    emit_push(emitter, word);
    emit_call(emitter, routine);
}

void emit_register_routine_call(struct emitter *emitter, struct live_address routine, uint32_t word,
                                struct pushed_register value)
{
    uint8_t number = register_encoding(value.dwarf_number), low = number & 7;
    emit_add_to_sp(emitter, -RED_ZONE);
    EMIT(emitter, PREFIX_REX | number >> 3);
    if (value.is_pointer) /* push qword ptr [register + offset] */
        EMIT(emitter, INDIRECT, OPERATION_PUSH | 0x44, 0x20 | low, (uint8_t)value.offset);
    else
        EMIT(emitter, PUSH_REGISTER | low);
    emit_push(emitter, word);
    emit_call(emitter, routine);
}

void emit_moved(struct emitter *emitter, const struct moved *moved)
{
    size_t start = emitter->code.size;
    struct instruction instruction = moved->instruction;
    buffer_append(&emitter->code, moved->bytes, instruction.length);
    if (instruction.reference == REFERENCE_ADDRESS || instruction.reference == REFERENCE_MEMORY)
        store_distance(emitter, start + instruction.reference_at, emitter->code.size,
                       referred(moved));
}

/* False for loop and jrcxz, which have only a short form and no opposite. */
static bool find_condition(const struct moved *moved, uint8_t *condition)
{
    uint8_t opcode = moved->bytes[moved->instruction.reference_at - 1];
    *condition = opcode & CONDITION;
    return (opcode & ~CONDITION) == BRANCH_SHORT || (opcode & ~CONDITION) == BRANCH_LONG;
}

struct jump emit_unless_taken(struct emitter *emitter, const struct moved *moved)
{
    uint8_t condition;
    if (find_condition(moved, &condition)) {
        EMIT(emitter, ESCAPE, BRANCH_LONG | (condition ^ 1));
        return emit_distance(emitter, emitter_here(emitter));
    }
    buffer_append(&emitter->code, moved->bytes, moved->instruction.reference_at);
    EMIT(emitter, JUMP_SIZE);
    return emit_jump(emitter, emitter_here(emitter));
}

struct jump emit_moved_jump(struct emitter *emitter, const struct moved *moved,
                            struct live_address to)
{
    uint8_t condition;
    if (moved->instruction.flow == FLOW_JUMP)
        return emit_jump(emitter, to);
    if (find_condition(moved, &condition)) {
        EMIT(emitter, ESCAPE, BRANCH_LONG | condition);
        return emit_distance(emitter, to);
    }
    struct jump over = emit_unless_taken(emitter, moved);
    struct jump taken = emit_jump(emitter, to);
    emit_aim(emitter, over, emitter_here(emitter));
    return taken;
}

void emit_return_slot(struct emitter *emitter)
{
    /* A real call keeps the CPU's return predictions in step, so that only one of them fails. */
    emit_call(emitter, LIVE_ADDRESS(emitter_here(emitter).value + JUMP_SIZE + 1));
    EMIT(emitter, TRAP);
}

void emit_return_address(struct emitter *emitter, const struct moved *call)
{
    uint64_t address = call->origin.value + call->instruction.length;
    EMIT(emitter, 0xc7, 0x04, 0x24); /* mov dword ptr [rsp], low */
    emit_word(emitter, (uint32_t)address);
    EMIT(emitter, 0xc7, 0x44, 0x24, 0x04); /* mov dword ptr [rsp + 4], high */
    emit_word(emitter, (uint32_t)(address >> 32));
}

void emit_callee_jump(struct emitter *emitter, const struct moved *call)
{
    if (call->instruction.flow == FLOW_CALL)
        emit_jump(emitter, referred(call));
    else
        emit_with_operand(emitter, call, OPERATION_JUMP);
}

void emit_hide_return_address(struct emitter *emitter)
{
    emit_add_to_sp(emitter, sizeof(uint64_t));
}

void emit_reveal_return_address(struct emitter *emitter)
{
    emit_add_to_sp(emitter, -(int8_t)sizeof(uint64_t));
}
