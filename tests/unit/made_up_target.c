#include "made_up_target.h"

#include "arch/abi.h"
#include "base/page.h"

/* Where things are in the page. Each variable has a slot in the frame, and one in the heap. */
enum {
    SLOT = 16,
    HEAP = 0,
    TABLE = 256,
    TEXT = 320,
    FRAME = 2048,
    POINTERS = FRAME + 512,
};

static struct sonde_error *find_value(struct compiler *compiler, const struct expression *name,
                                      struct operand *out)
{
    const struct target *target = CONTAINER_OF(compiler->scope, struct target, scope);
    *out = target->table;
    for (size_t i = 0; i < TARGET_VARIABLES; i++)
        if (strcmp(name->text, target->variables[i].name) == 0)
            *out = target->variable_operands[i];
    for (size_t i = 0; i < TARGET_STRINGS; i++)
        if (strcmp(name->text, target->strings[i].name) == 0)
            *out = target->string_operands[i];
    if (target->first_is_duration && strcmp(name->text, target->variables[0].name) == 0)
        *out = operand_of_value(compiler, &type_long, ir_leaf(compiler->pool, IR_DURATION, 0));
    return NULL;
}

static struct sonde_error *find_type(struct compiler *compiler, const struct expression *cast,
                                     const struct type **out)
{
    *out = type_builtin(cast->text);
    return *out ? NULL : compile_error(compiler, cast, "there is no such type");
}

static struct location in_frame(struct target *target, uint64_t offset)
{
    struct pool *pool = target->generator.pool;
    const struct ir *stack = ir_leaf(pool, IR_REGISTER, abi_stack_pointer);
    return location_in_memory(pool, ir_with(pool, FETCH_ADD, stack, offset - FRAME), true);
}

/* Stores a pointer in one of the frame's slots for pointers, and gives where that is. */
static struct location pointer_to(struct target *target, size_t slot, const void *address)
{
    memcpy(target->page + POINTERS + slot * sizeof address, &address, sizeof address);
    return in_frame(target, POINTERS + slot * sizeof address);
}

/* Only `size` bytes of them, so that whatever is beside a narrow value stays random. */
static void store(void *to, struct c_value value, size_t size)
{
    float narrow = (float)value.real;
    memcpy(to,
           value.type == C_FLOAT    ? (void *)&narrow
           : value.type == C_DOUBLE ? (void *)&value.real
                                    : (void *)&value.integer,
           size);
}

/* A signed field that an int can hold, among other bits. */
static void make_bit_field(struct target *target, size_t index, size_t offset)
{
    unsigned width = 1 + (unsigned)random_below(&target->generator, 31);
    unsigned shift = (unsigned)random_below(&target->generator, 33 - width);
    uint32_t word;
    memcpy(&word, target->page + offset, sizeof word);
    int64_t value = (int32_t)(word << (32 - shift - width)) >> (32 - width);
    target->variables[index].value = (struct c_value){C_INT, .integer = (uint64_t)value};
    target->variable_operands[index] = (struct operand){
        &type_int, location_advance(in_frame(target, offset), shift), .bit_size = width};
}

static void make_variable(struct target *target, size_t index, unsigned register_number)
{
    struct generator *generator = &target->generator;
    struct pool *pool = generator->pool;
    struct c_value value =
        random_value(generator, index ? random_below(generator, C_TYPES) : C_LONG);
    struct operand operand = {.type = type_builtin(c_type_names[value.type])};
    size_t offset = (index + 1) * SLOT + random_below(generator, 8);
    uint64_t place = random_below(generator, index ? 32 : 16);
    if (place < 14) {
        store(&target->registers[register_number], value, operand.type->size);
        operand.location = location_of_value(pool, ir_leaf(pool, IR_REGISTER, register_number));
    } else if (place < 24) {
        store(target->page + FRAME + offset, value, operand.type->size);
        operand.location = in_frame(target, FRAME + offset);
    } else if (place < 31) {
        store(target->page + HEAP + offset, value, operand.type->size);
        value.is_missing = place == 30;
        const uint8_t *address = target->page + (value.is_missing ? PAGE : HEAP) + offset;
        operand.location = location_follow(pool, pointer_to(target, index, address));
    } else {
        value.is_missing = true; /* optimized out */
    }
    target->variables[index] = (struct c_variable){pool_format(pool, "v%zu", index), value};
    target->variable_operands[index] = operand;
    if (place == 22 || place == 23)
        make_bit_field(target, index, FRAME + offset);
}

static void make_strings(struct target *target)
{
    static const char texts[][24] = {"", "ab", "abc", "abcd", "ab\0d", "abcdefghijklmnopq"};
    struct pool *pool = target->generator.pool;
    char *text = (char *)target->page + TEXT + random_below(&target->generator, 8);
    char *end = (char *)target->page + PAGE;
    memcpy(text, texts[random_below(&target->generator, COUNT_OF(texts))], sizeof *texts);
    memcpy(end - 3, (char[]){'a', 'b', 'c'}, 3);
    const struct c_string strings[TARGET_STRINGS] = {{"text", text, sizeof *texts, SIZE_MAX, false},
                                                     {"array", text, sizeof *texts, 3, false},
                                                     {"null", NULL, 0, SIZE_MAX, false},
                                                     {"bad", end, 0, SIZE_MAX, false},
                                                     {"unended", end - 3, 3, SIZE_MAX, false},
                                                     {"name", TARGET_COMM, .is_name = true}};
    for (size_t i = 0; i < TARGET_STRINGS; i++) {
        struct operand *operand = &target->string_operands[i];
        target->strings[i] = strings[i];
        *operand = (struct operand){type_pointer_to(pool, &type_char),
                                    pointer_to(target, TARGET_VARIABLES + i, strings[i].bytes),
                                    .is_comm = strings[i].is_name};
        if (strings[i].limit != SIZE_MAX) {
            operand->type = type_array_of(pool, &type_char, strings[i].limit);
            operand->location = location_follow(pool, operand->location);
        }
    }
}

void target_make_up(struct target *target, struct pool *pool, uint8_t *page, uint64_t seed)
{
    *target =
        (struct target){.scope = {.find_value = find_value, .find_type = find_type}, .page = page};
    struct generator *generator = &target->generator;
    *generator = (struct generator){pool,
                                    seed << 24,
                                    target->variables,
                                    TARGET_VARIABLES,
                                    target->strings,
                                    TARGET_STRINGS,
                                    .table = (short *)(page + TABLE)};
    for (size_t i = 0; i < TARGET_REGISTERS; i++)
        target->registers[i] = random_below(generator, UINT64_MAX);
    for (size_t i = 0; i < TEXT; i++)
        page[i] = page[FRAME + i] = (uint8_t)random_below(generator, 256);
    target->registers[abi_stack_pointer] = (uintptr_t)page + FRAME;
    uint64_t first_register = random_below(generator, 15);
    for (size_t i = 0; i < TARGET_VARIABLES; i++) {
        unsigned number = (first_register + i) % 15;
        make_variable(target, i, number + (number >= abi_stack_pointer));
    }
    make_strings(target);
    target->table = (struct operand){
        .type = type_pointer_to(pool, type_builtin("short")),
        .location = pointer_to(target, TARGET_VARIABLES + TARGET_STRINGS, page + TABLE)};
}

struct cursor target_memory(const struct target *target, uint64_t address)
{
    uint64_t offset = address - (uintptr_t)target->page;
    return offset < PAGE ? cursor_over(target->page + offset, PAGE - offset) : cursor_over(NULL, 0);
}
