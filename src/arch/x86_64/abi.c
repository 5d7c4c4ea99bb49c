/* The System V calling convention. */
#include "arch/abi.h"

#include "object/dwarf/die.h"

enum {
    RAX = 0,
    RDX = 1,
    RCX = 2,
    RSI = 4,
    RDI = 5,
    R8 = 8,
    R9 = 9,
    XMM0 = 17,
    ST0 = 33,
    WORD = 8,
    VECTOR_ARGUMENTS = 8,
};

static const unsigned argument_registers[] = {RDI, RSI, RDX, RCX, R8, R9};
static const unsigned result_registers[] = {RAX, RDX};

/* Of two classes that meet in a word, the later one wins. */
enum word_class {
    CLASS_NONE,
    CLASS_VECTOR_UPPER,
    CLASS_VECTOR,
    CLASS_INTEGER,
    CLASS_X87,
    CLASS_MEMORY,
};

struct passing {
    enum word_class words[2];
    uint64_t alignment;
    bool by_reference;
    bool is_unknown;
};

static void merge(struct passing *passing, uint64_t bit_offset, enum word_class class)
{
    size_t index = bit_offset / 64;
    if (index < COUNT_OF(passing->words))
        passing->words[index] = MAX(passing->words[index], class);
}

static void classify_scalar(struct passing *passing, const struct type *type, uint64_t bit_offset)
{
    enum word_class class =
        type->kind == TYPE_FLOAT || type->is_vector ? CLASS_VECTOR : CLASS_INTEGER;
    if (type->kind == TYPE_FLOAT && type->size > WORD && !type->is_quad)
        class = CLASS_X87;
    uint64_t alignment = type->kind == TYPE_POINTER ? WORD : MAX(type->size, 1);
    passing->alignment = MAX(passing->alignment, alignment);
    /* Whether wider vectors travel in registers depends on the compiler's flags. */
    passing->is_unknown |= type->size > 2 * WORD;
    merge(passing, bit_offset, bit_offset % (alignment * 8) ? CLASS_MEMORY : class);
    if (type->size > WORD)
        merge(passing, bit_offset + 64, class == CLASS_VECTOR ? CLASS_VECTOR_UPPER : class);
}

static void classify_part(struct passing *passing, const struct type *type, uint64_t bit_offset,
                          int depth)
{
    size_t count;
    const struct member *members = type_members(type, &count);
    if (depth > DIE_MAX_DEPTH) {
        passing->is_unknown = true;
    } else if (type_is_aggregate(type)) {
        Dwarf_Die die = type->die;
        passing->by_reference |= !type_is_trivial(type);
        passing->alignment = MAX(passing->alignment, die_number(&die, DW_AT_alignment, 0));
        for (size_t i = 0; i < count; i++) {
            if (members[i].bit_size)
                merge(passing, bit_offset + members[i].bit_offset, CLASS_INTEGER);
            else
                classify_part(passing, members[i].type, bit_offset + members[i].bit_offset,
                              depth + 1);
        }
    } else if (type->kind == TYPE_ARRAY && !type->is_vector) {
        for (uint64_t i = 0; i < MIN(type->count, 2 * WORD); i++)
            classify_part(passing, type->target, bit_offset + i * type->target->size * 8,
                          depth + 1);
    } else if (type->kind != TYPE_VOID) {
        classify_scalar(passing, type, bit_offset);
    }
}

static bool is_fat_pointer(const struct type *type)
{
    return type->kind == TYPE_STRUCT && type->size == 2 * WORD &&
           (type->name[0] == '&' || type->name[0] == '*');
}

static struct passing classify(const struct type *type, bool is_rust)
{
    struct passing passing = {.alignment = WORD};
    type = type_complete(type);
    classify_part(&passing, type, 0, 0);
    if (is_rust && (type_is_aggregate(type) || type->kind == TYPE_ARRAY)) {
        passing.by_reference = type->size > 2 * WORD;
        passing.is_unknown = !passing.by_reference && type->size && !is_fat_pointer(type);
    }
    if (type->size > 2 * WORD || passing.words[1] == CLASS_MEMORY)
        passing.words[0] = CLASS_MEMORY;
    return passing;
}

struct assignment {
    const unsigned *integers;
    size_t integer_count;
    size_t next_integer, next_vector;
    uint64_t stack_offset;
};

/* False, taking none, if there are not enough. */
static bool take_registers(struct pool *pool, struct assignment *assignment,
                           const struct passing *passing, struct location *out)
{
    struct assignment after = *assignment;
    struct piece pieces[COUNT_OF(passing->words)];
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        struct location word = {0};
        if (passing->words[i] == CLASS_INTEGER && after.next_integer < after.integer_count)
            word = abi_register(pool, after.integers[after.next_integer++]);
        else if (passing->words[i] == CLASS_VECTOR && after.next_vector < VECTOR_ARGUMENTS)
            word = abi_register(pool, XMM0 + after.next_vector++);
        else if (passing->words[i] == CLASS_VECTOR_UPPER && passing->words[0] == CLASS_VECTOR)
            word = location_advance(abi_register(pool, XMM0 + after.next_vector - 1), 64);
        else if (passing->words[i] != CLASS_NONE)
            return false;
        pieces[i] = (struct piece){PIECE_VALUE, 64, .ir = location_read(pool, word, 64)};
    }
    *assignment = after;
    *out = location_of_pieces(pool, pieces, COUNT_OF(pieces));
    return true;
}

static struct location stack_argument(struct pool *pool, uint64_t offset, bool is_trusted)
{
    return location_in_memory(pool, ir_with(pool, FETCH_ADD, abi_entry_frame_address(pool), offset),
                              is_trusted);
}

const struct ir *abi_entry_frame_address(struct pool *pool)
{
    return ir_with(pool, FETCH_ADD, ir_leaf(pool, IR_REGISTER, abi_stack_pointer), WORD);
}

const struct ir *abi_entry_return_address(struct pool *pool)
{
    return ir_load(pool, ir_leaf(pool, IR_REGISTER, abi_stack_pointer), WORD, true);
}

struct location abi_integer_argument(struct pool *pool, uint64_t index)
{
    if (index < COUNT_OF(argument_registers))
        return abi_register(pool, argument_registers[index]);
    return stack_argument(pool, (index - COUNT_OF(argument_registers)) * WORD, false);
}

static bool is_complex_x87(const struct type *type)
{
    return type->is_complex && type->target->size > WORD;
}

static bool is_returned_in_memory(const struct type *type, const struct passing *passing)
{
    return passing->by_reference || (passing->words[0] == CLASS_MEMORY && !is_complex_x87(type));
}

struct location abi_parameter(struct pool *pool, const struct signature *signature, size_t index)
{
    struct passing passing = classify(signature->result, signature->is_rust);
    /* Rust returns up to a word in a register, whatever it is made of. */
    if (passing.is_unknown && signature->result->size > WORD)
        return (struct location){0};
    struct assignment assignment = {argument_registers, COUNT_OF(argument_registers),
                                    .next_integer =
                                        is_returned_in_memory(signature->result, &passing)};
    struct location location = {0};
    for (size_t i = 0; i <= index; i++) {
        passing = classify(signature->parameters[i], signature->is_rust);
        uint64_t size = passing.by_reference ? WORD : signature->parameters[i]->size;
        if (passing.by_reference)
            passing = (struct passing){{CLASS_INTEGER}, WORD, .by_reference = true};
        if (passing.is_unknown)
            return (struct location){0};
        if (take_registers(pool, &assignment, &passing, &location))
            continue;
        /* LLVM may put one half of such a value in the last register, and the other on the stack.
         */
        bool may_be_split = signature->is_rust || signature->parameters[i]->kind == TYPE_INTEGER;
        if (may_be_split && size > WORD && !signature->is_from_gcc)
            return (struct location){0};
        assignment.stack_offset = align_up(assignment.stack_offset, passing.alignment);
        location = stack_argument(pool, assignment.stack_offset, true);
        assignment.stack_offset += align_up(size, WORD);
    }
    return passing.by_reference ? location_follow(pool, location) : location;
}

struct location abi_result(struct pool *pool, const struct signature *signature)
{
    struct passing passing = classify(signature->result, signature->is_rust);
    struct location location = {0};
    if (passing.is_unknown)
        return location;
    if (is_returned_in_memory(signature->result, &passing))
        return location_follow(pool, abi_register(pool, RAX));
    if (passing.words[0] == CLASS_X87)
        return abi_register(pool, ST0);
    if (is_complex_x87(signature->result)) {
        struct location real = abi_register(pool, ST0);
        struct location imaginary = abi_register(pool, ST0 + 1);
        const struct piece pieces[] = {real.pieces[0], real.pieces[1], imaginary.pieces[0],
                                       imaginary.pieces[1]};
        return location_of_pieces(pool, pieces, COUNT_OF(pieces));
    }
    struct assignment assignment = {result_registers, .integer_count = COUNT_OF(result_registers)};
    take_registers(pool, &assignment, &passing, &location);
    return location;
}
