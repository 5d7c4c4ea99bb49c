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

/* Microsoft's convention has a word for each of its four argument registers. */
const unsigned abi_foreign_spill_size = 4 * WORD;

enum word_class {
    CLASS_NONE,
    CLASS_VECTOR_UPPER,
    CLASS_VECTOR,
    CLASS_X87_UPPER,
    CLASS_X87,
    CLASS_INTEGER,
    CLASS_MEMORY,
};

struct passing {
    enum word_class words[2];
    bool by_reference;
    bool is_unknown;
    bool has_hole;
    bool is_disputed; /* clang has passed it in memory, against the convention */
    bool has_wide_part;
};

/* Of two classes that meet in a word the later one wins, but the x87 shares only with integers. */
static void merge(struct passing *passing, uint64_t bit_offset, enum word_class class)
{
    size_t index = bit_offset / 64;
    if (index >= COUNT_OF(passing->words))
        return;
    enum word_class lesser = MIN(passing->words[index], class);
    enum word_class greater = MAX(passing->words[index], class);
    bool clashes = (greater == CLASS_X87 || greater == CLASS_X87_UPPER) && lesser != CLASS_NONE &&
                   lesser != greater;
    passing->words[index] = clashes ? CLASS_MEMORY : greater;
}

static bool is_x87(const struct type *type)
{
    return type->kind == TYPE_FLOAT && type->size > WORD && !type->is_quad && !type->is_opaque;
}

/* Packing shows only by what it has put out of place. */
static uint64_t alignment_of(const struct type *type, int depth)
{
    if (type->kind == TYPE_ARRAY && !type->is_vector)
        return alignment_of(type->target, depth);
    if (!type_is_aggregate(type))
        return type->kind == TYPE_POINTER ? WORD : MAX(type->size, 1);
    size_t count;
    const struct member *members = type_members(type, &count);
    Dwarf_Die die = type->die;
    uint64_t alignment = count ? MAX(die_number(&die, DW_AT_alignment, 1), 1) : 1;
    for (size_t i = 0; i < count && type->size >= 2 * WORD && depth < DIE_MAX_DEPTH; i++) {
        die = members[i].die;
        uint64_t own = alignment_of(members[i].type, depth + 1);
        own = MAX(own, die_number(&die, DW_AT_alignment, 1));
        if (members[i].bit_offset / 8 % own == 0 && type->size % own == 0)
            alignment = MAX(alignment, own);
    }
    return alignment;
}

static void classify_scalar(struct passing *passing, const struct type *type, uint64_t bit_offset)
{
    bool is_vector = type->kind == TYPE_FLOAT || (type->is_vector && type->size >= WORD);
    enum word_class low = is_x87(type) ? CLASS_X87 : is_vector ? CLASS_VECTOR : CLASS_INTEGER;
    /* Whether wider vectors travel in registers depends on the compiler's flags. */
    passing->is_unknown |= type->size > 2 * WORD;
    merge(passing, bit_offset, bit_offset / 8 % alignment_of(type, 0) ? CLASS_MEMORY : low);
    if (type->size > WORD)
        merge(passing, bit_offset + 64,
              low == CLASS_X87      ? CLASS_X87_UPPER
              : low == CLASS_VECTOR ? CLASS_VECTOR_UPPER
                                    : low);
}

/* clang leaves out the definitions that it expects another unit to have. */
static void classify_declared(struct passing *passing, const struct type *type)
{
    bool is_string = strstr(type->name, "basic_string<");
    passing->by_reference |= is_string;
    passing->is_unknown |= !is_string;
}

/* DWARF leaves out a bit-field without a name, which makes its word an integer. */
static bool has_hole(const struct type *type)
{
    size_t count;
    const struct member *members = type_members(type, &count);
    Dwarf_Die die = type->die;
    uint64_t end = 0, alignment = MAX(die_number(&die, DW_AT_alignment, 1), 1);
    for (size_t i = 0; i < count; i++) {
        if (members[i].type->kind != TYPE_FLOAT)
            return false;
        die = members[i].die;
        uint64_t own = MAX(die_number(&die, DW_AT_alignment, 1), MAX(members[i].type->size, 1));
        if (members[i].bit_offset / 8 > align_up(end, own))
            return true;
        end = MAX(end, members[i].bit_offset / 8 + members[i].type->size);
        alignment = MAX(alignment, own);
    }
    return count && type->size > align_up(end, alignment);
}

static void classify_part(struct passing *passing, const struct type *type, uint64_t bit_offset,
                          int depth)
{
    size_t count;
    const struct member *members = type_members(type, &count);
    passing->is_disputed |= (depth && type->is_quad) ||
                            (type->kind == TYPE_ARRAY && !type->count) ||
                            (type->is_atomic && (depth || type_is_aggregate(type)));
    passing->has_wide_part |= type->kind == TYPE_INTEGER && type->size > WORD;
    if (depth > DIE_MAX_DEPTH) {
        passing->is_unknown = true;
    } else if (type->is_incomplete) {
        classify_declared(passing, type);
    } else if (type_is_aggregate(type)) {
        passing->by_reference |= !type_is_trivial(type);
        passing->has_hole |= has_hole(type);
        for (size_t i = 0; i < count; i++) {
            uint64_t start = bit_offset + members[i].bit_offset;
            if (members[i].bit_size) {
                merge(passing, start, CLASS_INTEGER);
                merge(passing, start + members[i].bit_size - 1, CLASS_INTEGER);
            } else {
                classify_part(passing, members[i].type, start, depth + 1);
            }
        }
    } else if (type->kind == TYPE_ARRAY && !type->is_vector) {
        /* One element is enough to tell whether a larger array can be copied. */
        uint64_t elements = type->size && type->size <= 2 * WORD ? 2 * WORD : 1;
        for (uint64_t i = 0; i < MIN(type->count, elements); i++)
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

static struct passing classify(const struct type *type, const struct signature *signature)
{
    struct passing passing = {0};
    type = type_complete(type);
    classify_part(&passing, type, 0, 0);
    passing.is_unknown |= (passing.has_hole || (passing.is_disputed && !signature->is_from_gcc)) &&
                          type->size <= 2 * WORD;
    passing.is_unknown &= !passing.by_reference;
    if (signature->is_rust && (type_is_aggregate(type) || type->kind == TYPE_ARRAY)) {
        /* Any two scalars may travel as such. */
        passing.by_reference = type->size > (passing.has_wide_part ? 4 : 2) * WORD;
        passing.is_unknown = !passing.by_reference && type->size && !is_fat_pointer(type);
    }
    enum word_class *words = passing.words;
    if (type->size > 2 * WORD || words[1] == CLASS_MEMORY ||
        (words[1] == CLASS_X87_UPPER && words[0] != CLASS_X87))
        words[0] = CLASS_MEMORY;
    if (words[1] == CLASS_VECTOR_UPPER && words[0] != CLASS_VECTOR)
        words[1] = CLASS_VECTOR;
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
        else if (passing->words[i] == CLASS_VECTOR_UPPER)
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

struct location abi_outgoing_argument(struct pool *pool, uint64_t index)
{
    if (index < COUNT_OF(argument_registers))
        return abi_integer_argument(pool, index);
    return stack_argument(pool, (index - COUNT_OF(argument_registers) - 1) * WORD, false);
}

struct location abi_go_argument(struct pool *pool, uint64_t index)
{
    enum {
        RBX = 3,
        R10 = 10,
        R11 = 11
    };
    static const unsigned registers[] = {RAX, RBX, RCX, RDI, RSI, R8, R9, R10, R11};
    return index < COUNT_OF(registers) ? abi_register(pool, registers[index])
                                       : (struct location){0};
}

struct location abi_go_real_argument(struct pool *pool, uint64_t index)
{
    const unsigned count = 15;
    return index < count ? abi_register(pool, XMM0 + index) : (struct location){0};
}

const struct ir *abi_go_stack_arguments(struct pool *pool)
{
    return abi_entry_frame_address(pool);
}

static bool is_complex_x87(const struct type *type)
{
    return type->is_complex && is_x87(type->target);
}

static bool is_returned_in_memory(const struct type *type, const struct passing *passing)
{
    return passing->by_reference || (passing->words[0] == CLASS_MEMORY && !is_complex_x87(type));
}

struct location abi_parameter(struct pool *pool, const struct signature *signature, size_t index)
{
    if (signature->is_foreign)
        return (struct location){0};
    struct passing passing = classify(signature->result, signature);
    /* Rust returns up to a word in a register, whatever it is made of. */
    if (passing.is_unknown && (!signature->is_rust || signature->result->size > WORD))
        return (struct location){0};
    struct assignment assignment = {argument_registers, COUNT_OF(argument_registers),
                                    .next_integer =
                                        is_returned_in_memory(signature->result, &passing)};
    struct location location = {0};
    for (size_t i = 0; i <= index; i++) {
        const struct type *type = type_complete(signature->parameters[i]);
        passing = classify(type, signature);
        uint64_t size = passing.by_reference ? WORD : type->size;
        uint64_t alignment = passing.by_reference ? WORD : alignment_of(type, 0);
        if (passing.by_reference)
            passing = (struct passing){{CLASS_INTEGER}, .by_reference = true};
        if (passing.is_unknown)
            return (struct location){0};
        if (take_registers(pool, &assignment, &passing, &location))
            continue;
        /* LLVM may put one half of such a value in the last register, and the other on the stack.
         */
        bool may_be_split = signature->is_rust || type->kind == TYPE_INTEGER;
        if (may_be_split && size > WORD && !signature->is_from_gcc)
            return (struct location){0};
        assignment.stack_offset = align_up(assignment.stack_offset, alignment);
        location = stack_argument(pool, assignment.stack_offset, true);
        assignment.stack_offset += align_up(size, WORD);
    }
    return passing.by_reference ? location_follow(pool, location) : location;
}

struct location abi_scalar_result(struct pool *pool, bool is_real, unsigned index)
{
    return abi_register(pool, is_real ? XMM0 + index : result_registers[index]);
}

struct location abi_result_in_memory(struct pool *pool)
{
    return location_in_memory(pool, ir_at_entry(pool, ir_leaf(pool, IR_REGISTER, RDI)), false);
}

struct location abi_result(struct pool *pool, const struct signature *signature)
{
    struct passing passing = classify(signature->result, signature);
    struct location location = {0};
    const struct type *type = signature->result;
    bool is_scalar = !type_is_aggregate(type) && type->kind != TYPE_ARRAY && type->size <= WORD;
    if (passing.is_unknown || (signature->is_foreign && !is_scalar))
        return location;
    if (is_returned_in_memory(signature->result, &passing))
        return signature->is_rust ? abi_result_in_memory(pool)
                                  : location_follow(pool, abi_register(pool, RAX));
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

/* At most: a parameter may go on the stack. */
static size_t integer_words(const struct signature *signature)
{
    size_t words = 0;
    for (size_t i = 0; i < signature->parameter_count; i++) {
        struct passing passing = classify(signature->parameters[i], signature);
        words += passing.by_reference + 2U * passing.is_unknown +
                 (passing.words[0] == CLASS_INTEGER) + (passing.words[1] == CLASS_INTEGER);
    }
    return words;
}

bool abi_code_is_foreign(const struct signature *signature, struct cursor code)
{
    const struct type *type = type_complete(signature->result);
    struct passing passing = classify(type, signature);
    if (is_returned_in_memory(type, &passing) ||
        (!type_is_aggregate(type) && type->kind != TYPE_ARRAY && type->size <= WORD))
        return false;
    /* There, a struct of 1, 2, 4 or 8 bytes comes back as an integer, and any other in memory. */
    if (type->size > WORD || (type->size & (type->size - 1)))
        return integer_words(signature) < 4 && abi_code_takes_fourth_argument(code);
    return passing.words[0] == CLASS_VECTOR && abi_code_returns_reals_as_integer(code);
}
