/* Where an object's thread-local block is, by each of the ABI's models. */
#include "arch/abi.h"
#include "object/relocations.h"

#include <asm/hwcap2.h>
#include <sys/auxv.h>

bool abi_has_thread_pointer_instruction(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
}

/* An entry of a library's GOT that is about one of its own variables. */
struct thread_slot {
    uint64_t place;        /* 0 if there is none */
    uint64_t within_block; /* how far into the block that variable is */
};

struct thread_slots {
    struct thread_slot module;     /* holds its number in the thread's table of blocks */
    struct thread_slot offset;     /* holds the distance from the thread pointer */
    struct thread_slot descriptor; /* a function, and then its argument */
};

/* One without a symbol is best, since no other object can take that over. */
static void note_slot(void *data, const struct relocation *relocation)
{
    struct thread_slots *slots = data;
    struct thread_slot *slot = relocation->type == R_X86_64_DTPMOD64  ? &slots->module
                               : relocation->type == R_X86_64_TPOFF64 ? &slots->offset
                               : relocation->type == R_X86_64_TLSDESC ? &slots->descriptor
                                                                      : NULL;
    if (slot && !relocation->is_undefined && (!slot->place || !relocation->symbol))
        *slot = (struct thread_slot){relocation->place.value, relocation->thread_offset};
}

static const struct ir *load_word(struct pool *pool, const struct ir *base, uint64_t offset)
{
    return ir_load(pool, ir_with(pool, FETCH_ADD, base, offset), 8, base->kind == IR_ADDRESS);
}

static const struct ir *static_block(struct pool *pool, const struct ir *offset,
                                     struct thread_slot slot)
{
    const struct ir *variable =
        ir_binary(pool, FETCH_ADD, ir_leaf(pool, IR_THREAD_POINTER, 0), offset);
    return ir_with(pool, FETCH_SUBTRACT, variable, slot.within_block);
}

/* Both C libraries keep the table's address in the second word at the thread pointer. */
static const struct ir *dynamic_block(struct pool *pool, const struct ir *module, bool is_glibc)
{
    uint64_t stride = is_glibc ? 16 : 8;
    const struct ir *table = load_word(pool, ir_leaf(pool, IR_THREAD_POINTER, 0), 8);
    const struct ir *length = load_word(pool, table, is_glibc ? -stride : 0);
    const struct ir *block = load_word(
        pool, ir_binary(pool, FETCH_ADD, table, ir_with(pool, FETCH_MULTIPLY, module, stride)), 0);
    /* glibc allocates a thread's block when the thread first uses it. */
    block =
        ir_select(pool, ir_with(pool, FETCH_GREATER_SIGNED, block, 0), block, ir_optimized_out());
    return ir_select(pool, ir_binary(pool, FETCH_LESS_EQUAL, module, length), block,
                     ir_optimized_out());
}

/*
 * The argument is the distance from the thread pointer, which is negative, if the block has a fixed
 * place. Otherwise it points to the module's number.
 */
static const struct ir *described_block(struct pool *pool, struct object *object,
                                        struct thread_slot slot)
{
    const struct ir *argument = load_word(pool, ir_leaf(pool, IR_ADDRESS, slot.place), 8);
    bool is_glibc = object_mentions(object, "GLIBC_");
    bool is_known = is_glibc || object_mentions(object, "libc.");
    return ir_select(pool, ir_with(pool, FETCH_LESS_SIGNED, argument, 0),
                     static_block(pool, argument, slot),
                     is_known ? dynamic_block(pool, load_word(pool, argument, 0), is_glibc)
                              : ir_optimized_out());
}

const struct ir *abi_thread_block(struct pool *pool, struct object *object)
{
    const struct ir *pointer = ir_leaf(pool, IR_THREAD_POINTER, 0);
    size_t count;
    const GElf_Phdr *segments = object_segments(object, &count);
    for (size_t i = 0; i < count && object_is_executable(object); i++) {
        if (segments[i].p_type != PT_TLS)
            continue;
        uint64_t start = segments[i].p_vaddr;
        uint64_t end = align_up(start + segments[i].p_memsz, MAX(segments[i].p_align, 1));
        return ir_with(pool, FETCH_SUBTRACT, pointer, end - start);
    }
    struct thread_slots slots = {0};
    object_each_relocation(object, note_slot, &slots);
    if (slots.offset.place)
        return static_block(pool, load_word(pool, ir_leaf(pool, IR_ADDRESS, slots.offset.place), 0),
                            slots.offset);
    if (slots.module.place)
        return dynamic_block(pool,
                             load_word(pool, ir_leaf(pool, IR_ADDRESS, slots.module.place), 0),
                             object_mentions(object, "GLIBC_"));
    return slots.descriptor.place ? described_block(pool, object, slots.descriptor)
                                  : ir_optimized_out();
}

bool abi_errno_distance(struct cursor code, uint64_t *out)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    /* mov %fs:0, %rax; add $DISTANCE, %rax; ret */
    static const uint8_t start[] = {0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0, 0x48, 0x83, 0xc0};
    const uint8_t ret = 0xc3;
    if (cursor_left(&code) >= sizeof endbr64 && memcmp(code.at, endbr64, sizeof endbr64) == 0)
        code.at += sizeof endbr64;
    if (cursor_left(&code) < sizeof start + 2 || memcmp(code.at, start, sizeof start) != 0 ||
        code.at[sizeof start + 1] != ret)
        return false;
    *out = (uint64_t)(int64_t)(int8_t)code.at[sizeof start];
    return true;
}
