/* Registers by name and by number, and assembler operands. */
#include "arch/abi.h"

#include <ctype.h>

enum {
    GENERAL_COUNT = 17, /* with the program counter */
    XMM_COUNT = 16,
    X87_COUNT = 8,
};

const unsigned abi_stack_pointer = 7;
const unsigned abi_program_counter = 16;
const unsigned abi_result_register = 0;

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
    struct piece words[IR_VECTOR_WORDS];
    size_t count = wide < XMM_COUNT && __builtin_cpu_supports("avx") ? 4 : 2;
    for (size_t i = 0; i < count; i++)
        words[i] = (struct piece){PIECE_VALUE, 64,
                                  .ir = ir_leaf(pool, IR_VECTOR, wide * IR_VECTOR_WORDS + i)};
    return location_of_pieces(pool, words, count);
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
        if ((name[0] == 'x' || name[0] == 'y') && strcmp(name + 1, wide_names[i] + 1) == 0)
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
