/* Registers by name and by number, assembler operands, and thread-local storage. */
#include "arch/abi.h"
#include "object/relocations.h"

#include <asm/hwcap2.h>
#include <ctype.h>
#include <sys/auxv.h>

enum {
    GENERAL_COUNT = 17, /* with the program counter */
    XMM_COUNT = 16,
    X87_COUNT = 8,
};

const unsigned abi_stack_pointer = 7;
const unsigned abi_program_counter = 16;

/* In DWARF's order. The kernel calls a whole register by what is the name of its low 16 bits. */
static const char *const general_names[GENERAL_COUNT][5] = {
    {"rax", "ax", "eax", "al", "ah"},
    {"rdx", "dx", "edx", "dl", "dh"},
    {"rcx", "cx", "ecx", "cl", "ch"},
    {"rbx", "bx", "ebx", "bl", "bh"},
    {"rsi", "si", "esi", "sil"},
    {"rdi", "di", "edi", "dil"},
    {"rbp", "bp", "ebp", "bpl"},
    {"rsp", "sp", "esp", "spl"},
    {"r8", "r8w", "r8d", "r8b"},
    {"r9", "r9w", "r9d", "r9b"},
    {"r10", "r10w", "r10d", "r10b"},
    {"r11", "r11w", "r11d", "r11b"},
    {"r12", "r12w", "r12d", "r12b"},
    {"r13", "r13w", "r13d", "r13b"},
    {"r14", "r14w", "r14d", "r14b"},
    {"r15", "r15w", "r15d", "r15b"},
    {"rip", "ip"},
};

static const char *const wide_names[XMM_COUNT + X87_COUNT] = {
    "xmm0", "xmm1", "xmm2",  "xmm3",  "xmm4",  "xmm5",  "xmm6",  "xmm7",
    "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
    "st0",  "st1",  "st2",   "st3",   "st4",   "st5",   "st6",   "st7",
};

struct location abi_register(struct pool *pool, uint64_t number)
{
    if (number < GENERAL_COUNT)
        return location_of_value(pool, ir_leaf(pool, IR_REGISTER, number));
    uint64_t wide = number - GENERAL_COUNT;
    if (wide >= COUNT_OF(wide_names))
        return (struct location){0};
    const struct piece words[] = {{PIECE_VALUE, 64, .ir = ir_leaf(pool, IR_VECTOR, 2 * wide)},
                                  {PIECE_VALUE, 64, .ir = ir_leaf(pool, IR_VECTOR, 2 * wide + 1)}};
    return location_of_pieces(pool, words, COUNT_OF(words));
}

bool abi_find_register(const char *name, struct named_register *out)
{
    static const unsigned sizes[] = {8, 8, 4, 1, 1};
    for (unsigned number = 0; number < GENERAL_COUNT; number++) {
        for (size_t i = 0; i < COUNT_OF(sizes) && general_names[number][i]; i++) {
            if (strcmp(name, general_names[number][i]) != 0)
                continue;
            bool is_word = name[strlen(name) - 1] == 'w';
            *out = (struct named_register){number, i == 4 ? 8 : 0, is_word ? 2 : sizes[i], false};
            return true;
        }
    }
    for (unsigned i = 0; i < XMM_COUNT; i++) {
        *out = (struct named_register){GENERAL_COUNT + i, 0, 16, true};
        if (strcmp(name, wide_names[i]) == 0)
            return true;
    }
    return false;
}

const char *abi_register_name(uint64_t number)
{
    return general_names[number][0];
}

const char *abi_wide_register_name(uint64_t number)
{
    return wide_names[number];
}

static struct location take_register(struct pool *pool, const char **text, unsigned *number)
{
    size_t length = strcspn(*text, ",) ");
    SCOPED_FREE char *name = text_copy_part(*text, length);
    struct named_register found;
    *text += length;
    if (name[0] != '%' || !abi_find_register(name + 1, &found))
        return (struct location){0};
    *number = found.number;
    return location_advance(abi_register(pool, found.number), found.bit_offset);
}

/* A sum of numbers and symbols. */
static const struct ir *take_displacement(struct pool *pool, struct object *object,
                                          const char **text)
{
    const struct ir *sum = ir_constant(pool, 0);
    while (**text && !strchr("( ", **text)) {
        bool is_negative = **text == '-';
        *text += is_negative || **text == '+';
        size_t length = strcspn(*text, "+-( ");
        SCOPED_FREE char *term = text_copy_part(*text, length);
        *text += length;
        const struct ir *value = ir_constant(pool, strtoull(term, NULL, 0));
        if (!isdigit((unsigned char)term[0])) {
            const struct symbol *symbol = object_find_symbol(object, term);
            value = symbol ? ir_leaf(pool, IR_ADDRESS, symbol->address.value) : ir_optimized_out();
        }
        sum = ir_binary(pool, is_negative ? FETCH_SUBTRACT : FETCH_ADD, sum, value);
    }
    return sum;
}

struct location abi_marker_operand(struct pool *pool, struct object *object, const char *text)
{
    unsigned number = 0;
    if (*text == '%')
        return strchr(text, ':') ? (struct location){0} : take_register(pool, &text, &number);
    bool is_immediate = *text == '$';
    text += is_immediate;
    const struct ir *address = take_displacement(pool, object, &text);
    if (is_immediate)
        return location_of_value(pool, address);
    if (*text == '(' && *++text != ',') {
        const struct ir *base = location_read(pool, take_register(pool, &text, &number), 64);
        if (number != abi_program_counter)
            address = ir_binary(pool, FETCH_ADD, base, address);
    }
    if (*text == ',') {
        text++;
        const struct ir *index = location_read(pool, take_register(pool, &text, &number), 64);
        uint64_t scale = *text == ',' ? strtoull(text + 1, NULL, 0) : 1;
        address = ir_binary(pool, FETCH_ADD, address, ir_with(pool, FETCH_MULTIPLY, index, scale));
    }
    return location_in_memory(pool, address, false);
}

bool abi_has_thread_pointer_instruction(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
}

/* The entries of a library's GOT that tell where its thread-local block is. */
struct thread_slots {
    uint64_t module;       /* holds its number in the thread's table of blocks */
    uint64_t offset;       /* holds the distance from the thread pointer to some variable... */
    uint64_t within_block; /* ...which is this far into the block */
};

static void note_slot(void *data, const struct relocation *relocation)
{
    struct thread_slots *slots = data;
    if (relocation->is_undefined)
        return;
    if (relocation->type == R_X86_64_DTPMOD64 && (!slots->module || !relocation->symbol))
        slots->module = relocation->place.value;
    if (relocation->type == R_X86_64_TPOFF64 && (!slots->offset || !relocation->symbol)) {
        slots->offset = relocation->place.value;
        slots->within_block = relocation->thread_offset;
    }
}

static const struct ir *load_word(struct pool *pool, const struct ir *base, uint64_t offset)
{
    return ir_load(pool, ir_with(pool, FETCH_ADD, base, offset), 8, base->kind == IR_ADDRESS);
}

/* Both C libraries keep the table's address in the second word at the thread pointer. */
static const struct ir *dynamic_block(struct pool *pool, struct object *object, uint64_t slot)
{
    GElf_Shdr versions;
    bool is_glibc = object_section(object, ".gnu.version_r", &versions);
    uint64_t stride = is_glibc ? 16 : 8;
    const struct ir *table = load_word(pool, ir_leaf(pool, IR_THREAD_POINTER, 0), 8);
    const struct ir *module = load_word(pool, ir_leaf(pool, IR_ADDRESS, slot), 0);
    const struct ir *length = load_word(pool, table, is_glibc ? -stride : 0);
    const struct ir *block = load_word(
        pool, ir_binary(pool, FETCH_ADD, table, ir_with(pool, FETCH_MULTIPLY, module, stride)), 0);
    /* glibc allocates a thread's block when the thread first uses it. */
    block =
        ir_select(pool, ir_with(pool, FETCH_GREATER_SIGNED, block, 0), block, ir_optimized_out());
    return ir_select(pool, ir_binary(pool, FETCH_LESS_EQUAL, module, length), block,
                     ir_optimized_out());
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
    if (!slots.offset)
        return slots.module ? dynamic_block(pool, object, slots.module) : ir_optimized_out();
    const struct ir *offset = load_word(pool, ir_leaf(pool, IR_ADDRESS, slots.offset), 0);
    return ir_with(pool, FETCH_SUBTRACT, ir_binary(pool, FETCH_ADD, pointer, offset),
                   slots.within_block);
}
