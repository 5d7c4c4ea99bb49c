#include "fetch/go_call.h"

#include "object/dwarf/die.h"
#include "object/go_module.h"

#define WORD 8

typedef VECTOR(struct piece) piece_vector;
typedef VECTOR(struct go_value) value_vector;

struct assignment {
    struct pool *pool;
    unsigned integers, reals; /* registers that are taken */
    uint64_t stack;           /* bytes that are taken */
    uint64_t spill;           /* the room that the values in registers would take there */
};

static uint64_t alignment_of(const struct type *type)
{
    if (type->kind == TYPE_ARRAY)
        return alignment_of(type->target);
    if (!type_is_aggregate(type))
        return type->size >= WORD || (type->size & (type->size - 1)) ? WORD : MAX(type->size, 1);
    size_t count;
    const struct member *members = type_members(type, &count);
    uint64_t alignment = 1;
    for (size_t i = 0; i < count && alignment < WORD; i++) {
        uint64_t own = alignment_of(members[i].type);
        alignment = MAX(alignment, own);
    }
    return alignment;
}

static uint64_t bits_in(const piece_vector *pieces)
{
    uint64_t bits = 0;
    VECTOR_EACH (piece, pieces)
        bits += piece->bit_size;
    return bits;
}

static void pad_to(struct pool *pool, piece_vector *pieces, uint64_t bits)
{
    for (uint64_t have; (have = bits_in(pieces)) < bits;)
        VECTOR_PUSH(pieces,
                    (struct piece){PIECE_VALUE, MIN(bits - have, 64), .ir = ir_constant(pool, 0)});
}

/* Each scalar in a value takes the next register of its kind. False if they do not all get one. */
static bool assign_registers(struct assignment *state, const struct type *type, piece_vector *out)
{
    const uint64_t largest = 1024;
    uint64_t start = bits_in(out);
    if (type->size > largest || (type->kind == TYPE_ARRAY && type->count > 1 && !type->is_complex))
        return false;
    if (type->kind == TYPE_ARRAY) {
        for (uint64_t i = 0; i < type->count; i++)
            if (!assign_registers(state, type->target, out))
                return false;
        return true;
    }
    if (!type_is_aggregate(type)) {
        struct location place = type->kind == TYPE_FLOAT
                                    ? abi_go_real_argument(state->pool, state->reals++)
                                    : abi_go_argument(state->pool, state->integers++);
        VECTOR_PUSH(out, (struct piece){PIECE_VALUE, MIN(type->size, WORD) * 8,
                                        .ir = location_read(state->pool, place, 64)});
        return place.count;
    }
    size_t count;
    const struct member *members = type_members(type, &count);
    for (size_t i = 0; i < count; i++) {
        pad_to(state->pool, out, start + MIN(members[i].bit_offset, type->size * 8));
        if (!assign_registers(state, members[i].type, out))
            return false;
    }
    pad_to(state->pool, out, start + type->size * 8);
    return true;
}

static void assign(struct assignment *state, struct go_value *value)
{
    struct pool *pool = state->pool;
    const struct type *type = value->type;
    struct assignment tried = *state;
    SCOPED_FREE piece_vector pieces = {0};
    if (type->size && assign_registers(&tried, type, &pieces)) {
        value->first_register = state->integers;
        value->register_count = tried.integers - state->integers;
        value->location = location_of_pieces(pool, pieces.items, pieces.count);
        *state = tried;
        state->spill = align_up(state->spill, alignment_of(type)) + type->size;
        return;
    }
    state->stack = align_up(state->stack, alignment_of(type));
    const struct ir *address = ir_with(pool, FETCH_ADD, abi_go_stack_arguments(pool), state->stack);
    value->location = location_of_pieces(
        pool, &(struct piece){PIECE_MEMORY, type->size * 8, address, .is_trusted = true}, 1);
    state->stack += type->size;
}

/* A function with a `defer` lists its results twice. */
static bool is_listed(const value_vector *values, const char *name)
{
    VECTOR_EACH (value, values)
        if (strcmp(value->name, name) == 0)
            return true;
    return false;
}

static struct go_value *list_values(const struct fetch_site *site, bool are_results, size_t *count)
{
    SCOPED_FREE value_vector values = {0};
    Dwarf_Die function = site->function->root->die;
    DIE_EACH_CHILD (child, &function) {
        const char *name = dwarf_diename(&child);
        if (dwarf_tag(&child) == DW_TAG_formal_parameter && name && !is_listed(&values, name) &&
            die_flag(&child, DW_AT_variable_parameter) == are_results)
            VECTOR_PUSH(&values,
                        (struct go_value){name, child,
                                          .type = type_of(site->function->unit->info, &child)});
    }
    *count = values.count;
    return pool_copy(site->pool, values.items, values.count * sizeof *values.items);
}

static bool find_in_table(const struct fetch_site *site, struct go_function *out)
{
    const struct go_module *module = object_go_module(site->object);
    return module && go_function_at(&module->table, site->address, out);
}

bool go_passes_in_registers(const struct fetch_site *site)
{
    const char *symbol = site->code ? object_function_name(site->object, site->code) : NULL;
    struct go_function function;
    return symbol && !strstr(symbol, ".abi0") && !strstr(symbol, "._Cfunc_") &&
           find_in_table(site, &function) && !(function.flags & GO_IS_ASSEMBLY);
}

/* A result without a name is called after its place, as in ~r1. */
static bool has_gaps(const struct go_call *call)
{
    for (size_t i = 0; i < call->result_count; i++) {
        const char *name = call->results[i].name;
        if (strncmp(name, "~r", 2) == 0 && strtoul(name + 2, NULL, 10) != i)
            return true;
    }
    return false;
}

/*
 * The DWARF leaves out the dictionary of a generic function, and in older releases any parameter
 * without a name. The runtime's table knows how many there are, and how much room they take.
 */
static bool agrees_with_table(const struct fetch_site *site, const struct go_call *call,
                              uint64_t size)
{
    struct go_function function;
    if (!find_in_table(site, &function) || (uint64_t)function.arguments_size != size)
        return false;
    int count = go_parameter_count(&function);
    return count < 0 || (size_t)count == call->parameter_count;
}

bool go_call_at(const struct fetch_site *site, struct go_call *out)
{
    if (!site->function || object_has_only_lines(site->object) || !go_passes_in_registers(site))
        return false;
    out->parameters = list_values(site, false, &out->parameter_count);
    out->results = list_values(site, true, &out->result_count);

    struct assignment in = {.pool = site->pool};
    for (size_t i = 0; i < out->parameter_count; i++)
        assign(&in, &out->parameters[i]);
    struct assignment back = {site->pool, .stack = align_up(in.stack, WORD)};
    for (size_t i = 0; i < out->result_count; i++)
        assign(&back, &out->results[i]);

    out->has_all_parameters =
        agrees_with_table(site, out, align_up(back.stack, WORD) + align_up(in.spill, WORD));
    for (size_t i = 0; i < out->parameter_count && !out->has_all_parameters; i++)
        out->parameters[i].location = (struct location){0};
    /* Results on the stack lie after the parameters there. */
    for (size_t i = 0; i < out->result_count && !out->has_all_parameters; i++)
        if (location_address(site->pool, out->results[i].location, 1, NULL))
            out->results[i].location = (struct location){0};
    return !has_gaps(out);
}
