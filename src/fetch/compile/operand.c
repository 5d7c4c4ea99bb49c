/* Members, pointers, elements: the expressions that say where a value is. */
#include "base/nearest.h"
#include "fetch/compile/access.h"
#include "object/dwarf/die.h"

enum {
    MAX_MEMBERS_LISTED = 40
};

struct operand operand_at(struct compiler *compiler, const struct type *type,
                          struct location location)
{
    struct operand operand = {.type = type_complete(type), .location = location};
    if (type->is_scattered)
        operand.location = (struct location){0};
    if (type->kind == TYPE_ARRAY && !type->count && compiler->scope->array_length)
        operand.length = compiler->scope->array_length(compiler, type);
    return operand;
}

struct operand operand_of_value(struct compiler *compiler, const struct type *type,
                                const struct ir *value)
{
    return (struct operand){.type = type, .location = location_of_value(compiler->pool, value)};
}

struct operand operand_target(struct compiler *compiler, struct operand pointer)
{
    return operand_at(compiler, pointer.type->target,
                      location_follow(compiler->pool, pointer.location));
}

static struct operand without_reference(struct compiler *compiler, struct operand operand)
{
    return operand.type->kind == TYPE_REFERENCE ? operand_target(compiler, operand) : operand;
}

struct operand operand_of_declared(struct compiler *compiler, const struct type *type,
                                   struct location location)
{
    return without_reference(compiler, operand_at(compiler, type, location));
}

const struct ir *operand_bits(struct compiler *compiler, struct operand operand)
{
    uint64_t bits = MIN(operand.bit_size ? operand.bit_size : operand.type->size * 8, 64);
    if (!bits || operand.type->is_scaled ||
        (operand.type->is_big_endian && (bits > 8 || operand.bit_size)))
        return ir_optimized_out();
    return ir_extend(compiler->pool,
                     location_read(compiler->pool, operand.location, (unsigned)bits),
                     (unsigned)bits, operand.type->is_signed);
}

const struct ir *operand_address(struct compiler *compiler, struct operand operand)
{
    return location_address(compiler->pool, operand.location, operand.type->size, NULL);
}

struct member_list {
    struct buffer text;
    size_t count;
    struct nearest nearest;
};

static void list_members(const struct type *type, int depth, struct member_list *list)
{
    size_t count;
    const struct member *members = type_members(type, &count);
    for (size_t i = 0; i < count && depth < DIE_MAX_DEPTH; i++) {
        if (members[i].is_base || !members[i].name) {
            list_members(members[i].type, depth + 1, list);
            continue;
        }
        nearest_offer(&list->nearest, members[i].name);
        if (list->count++ < MAX_MEMBERS_LISTED)
            buffer_format(&list->text, "%s%s", list->text.size ? ", " : "", members[i].name);
    }
}

static struct sonde_error *no_such_member(struct compiler *compiler,
                                          const struct expression *expression,
                                          const struct type *type)
{
    uint32_t length = (uint32_t)strlen(expression->text);
    struct span span = {expression->span.start + expression->span.length - length, length};
    if (type->is_incomplete)
        return error_hint(probe_error(compiler->probe, span, "%s is only declared in %s",
                                      type->name, object_path(compiler->scope->object)),
                          "Read by offset, as in +8(pointer):u32, or build with -fstandalone-debug "
                          "if the compiler is clang.");
    struct member_list list = {.nearest.wanted = expression->text};
    list_members(type, 0, &list);
    if (list.count > MAX_MEMBERS_LISTED)
        buffer_format(&list.text, " and %zu more", list.count - MAX_MEMBERS_LISTED);
    struct sonde_error *error =
        probe_error(compiler->probe, span, "%s has no member %s", type->name, expression->text);
    error = error_hint(nearest_hint(&list.nearest, error), "Its members: %s",
                       list.count ? buffer_string(&list.text) : "none");
    buffer_free(&list.text);
    return error;
}

static struct sonde_error *compile_member(struct compiler *compiler,
                                          const struct expression *expression, struct operand *out)
{
    struct operand outer;
    if (compiler->scope->find_dotted && compiler->scope->find_dotted(compiler, expression, out))
        return NULL;
    TRY(compile_expression(compiler, expression->operands[0], &outer));
    const char *name = outer.type->name;
    if (outer.type->kind == TYPE_ARRAY)
        outer = operand_at(compiler, outer.type->target, outer.location);
    if (operand_select(compiler, outer, expression->text, out))
        return NULL;
    outer = operand_referent(compiler, outer);
    if (!type_is_aggregate(outer.type))
        return error_hint(
            compile_error(compiler, expression->operands[0], "this is %s, which has no members",
                          outer.is_untyped ? "a bare number" : name),
            "Cast it, as in ((struct name *)value)->%s, or read by offset: +8(value).",
            expression->text);
    return no_such_member(compiler, expression, outer.type);
}

/* The first element of an array, of what a pointer points to, or of a container. */
static struct sonde_error *compile_elements(struct compiler *compiler,
                                            const struct expression *expression,
                                            struct operand whole, struct operand *out,
                                            uint64_t *count)
{
    bool is_text;
    operand_as_sequence(compiler, whole, &whole, &is_text);
    *count = whole.type->count;
    if (whole.type->kind == TYPE_ARRAY)
        *out = operand_at(compiler, whole.type->target, whole.location);
    else if (whole.type->kind == TYPE_POINTER)
        *out = operand_target(compiler, whole);
    else if (whole.is_untyped)
        *out = (struct operand){&type_long, location_follow(compiler->pool, whole.location),
                                .is_untyped = true};
    else
        return compile_error(compiler, expression, "this is %s, not a pointer or an array",
                             whole.type->name);
    if (out->type->kind != TYPE_VOID)
        return NULL;
    return error_hint(compile_error(compiler, expression, "this is a pointer to void"),
                      "Cast it to say what it points to, as in *(int *)pointer.");
}

static struct sonde_error *compile_integer(struct compiler *compiler,
                                           const struct expression *expression,
                                           const struct ir **out)
{
    struct operand operand;
    TRY(compile_expression(compiler, expression, &operand));
    operand = operand_content(compiler, operand);
    if (!type_is_integral(operand.type))
        return compile_error(compiler, expression, "an index must be an integer, not %s",
                             operand.type->name);
    *out = operand_bits(compiler, operand);
    return NULL;
}

static struct sonde_error *compile_key(struct compiler *compiler,
                                       const struct expression *expression, struct key *out)
{
    *out = (struct key){NULL, expression->text, expression->number};
    if (expression->kind == EXPRESSION_STRING)
        return NULL;
    struct operand operand;
    TRY(compile_expression(compiler, expression, &operand));
    operand = operand_content(compiler, operand);
    if (!type_is_integral(operand.type) && operand.type->kind != TYPE_POINTER)
        return compile_error(compiler, expression,
                             "an index must be an integer, or for a map a string in quotes, not %s",
                             operand.type->name);
    *out = (struct key){.number = operand_bits(compiler, operand)};
    return NULL;
}

static struct sonde_error *compile_method(struct compiler *compiler,
                                          const struct expression *expression, struct operand *out)
{
    struct operand whole;
    struct key key;
    TRY(compile_expression(compiler, expression->operands[0], &whole));
    if (expression->operands[1])
        TRY(compile_key(compiler, expression->operands[1], &key));
    const char *problem =
        operand_call(compiler, whole, expression->text, expression->operands[1] ? &key : NULL, out);
    return problem ? error_hint(compile_error(compiler, expression, "%s", problem), METHODS_HINT)
                   : NULL;
}

static struct sonde_error *compile_dereference(struct compiler *compiler,
                                               const struct expression *pointer,
                                               struct operand *out)
{
    struct operand whole;
    TRY(compile_expression(compiler, pointer, &whole));
    return operand_dereference(compiler, whole, out)
               ? NULL
               : compile_elements(compiler, pointer, whole, out, &(uint64_t){0});
}

const struct ir *operand_size(struct compiler *compiler, struct operand operand)
{
    if (operand.type->kind != TYPE_ARRAY || (operand.type->size && !operand.length))
        return ir_constant(compiler->pool, operand.type->size);
    if (!operand.length && !operand.type->count)
        return ir_optimized_out();
    struct operand element = operand_at(compiler, operand.type->target, operand.location);
    return ir_binary(compiler->pool, FETCH_MULTIPLY, operand_size(compiler, element),
                     operand.length ? operand.length
                                    : ir_constant(compiler->pool, operand.type->count));
}

/* Of an array in registers, whichever element the index turns out to choose. */
static struct location choose_element(struct compiler *compiler, struct operand first,
                                      uint64_t count, const struct ir *index)
{
    struct pool *pool = compiler->pool;
    uint64_t bits = first.type->size * 8;
    const struct ir *value = ir_optimized_out();
    for (uint64_t i = 0; i < MIN(count, 16) && bits <= 64; i++)
        value = ir_select(
            pool, ir_with(pool, FETCH_EQUAL, index, i),
            location_read(pool, location_advance(first.location, i * bits), (unsigned)bits), value);
    return location_of_value(pool, value);
}

static struct location element_location(struct compiler *compiler, struct operand first,
                                        uint64_t count, const struct ir *index)
{
    struct pool *pool = compiler->pool;
    if (index->kind == IR_CONSTANT && index->number < MAX(count, 1) && first.type->size)
        return location_advance(first.location, index->number * first.type->size * 8);
    const struct ir *address =
        location_address(pool, first.location, count * first.type->size, NULL);
    if (!address)
        return choose_element(compiler, first, count, index);
    const struct ir *offset = ir_binary(pool, FETCH_MULTIPLY, index, operand_size(compiler, first));
    return location_in_memory(pool, ir_binary(pool, FETCH_ADD, address, offset), false);
}

static struct sonde_error *compile_subscript(struct compiler *compiler,
                                             const struct expression *expression,
                                             struct operand *out)
{
    uint64_t count;
    const struct ir *first;
    const struct ir *last;
    struct operand whole;
    TRY(compile_expression(compiler, expression->operands[0], &whole));
    if (expression->kind == EXPRESSION_INDEX && operand_is_container(compiler, whole)) {
        struct key key;
        TRY(compile_key(compiler, expression->operands[1], &key));
        const char *problem = operand_subscript(compiler, whole, key, out);
        return problem ? compile_error(compiler, expression, "%s", problem) : NULL;
    }
    TRY(compile_elements(compiler, expression->operands[0], whole, out, &count));
    if ((out->type->is_incomplete && !out->type->size) || out->type->kind == TYPE_FUNCTION)
        return compile_error(compiler, expression->operands[0], "the size of %s is not known",
                             out->type->name);
    TRY(compile_integer(compiler, expression->operands[1], &first));
    out->location = element_location(compiler, *out, count, first);
    if (expression->kind == EXPRESSION_INDEX)
        return NULL;

    TRY(compile_integer(compiler, expression->operands[2], &last));
    struct pool *pool = compiler->pool;
    *out = (struct operand){type_array_of(pool, out->type, 0), out->location, .is_slice = true};
    out->length = ir_with(pool, FETCH_ADD, ir_binary(pool, FETCH_SUBTRACT, last, first), 1);
    if (out->length->kind == IR_CONSTANT && (int64_t)out->length->number < 1)
        return compile_error(compiler, expression, "this slice ends before it starts");
    bool is_text;
    if (operand_as_sequence(compiler, whole, &whole, &is_text) &&
        whole.length->kind != IR_UNAVAILABLE) {
        const struct ir *rest = ir_binary(pool, FETCH_SUBTRACT, whole.length, first);
        rest =
            ir_select(pool, ir_with(pool, FETCH_LESS_SIGNED, rest, 0), ir_constant(pool, 0), rest);
        out->length = ir_select(pool, ir_binary(pool, FETCH_LESS_SIGNED, out->length, rest),
                                out->length, rest);
    }
    return NULL;
}

static struct sonde_error *compile_address(struct compiler *compiler,
                                           const struct expression *expression, struct operand *out)
{
    struct operand inner;
    TRY(compile_expression(compiler, expression->operands[0], &inner));
    enum expression_kind kind = expression->operands[0]->kind;
    bool is_temporary = kind == EXPRESSION_BINARY || kind == EXPRESSION_INTEGER ||
                        kind == EXPRESSION_REAL || kind == EXPRESSION_REGISTER;
    if (inner.bit_size || is_temporary || inner.literal || inner.is_comm)
        return compile_error(compiler, expression->operands[0], "this has no address");
    *out = operand_pointer_to(compiler, inner);
    return NULL;
}

struct operand operand_pointer_to(struct compiler *compiler, struct operand target)
{
    const struct type *type = type_pointer_to(compiler->pool, target.type);
    const struct ir *address = operand_address(compiler, target);
    if (address)
        return operand_of_value(compiler, type, address);
    struct location *kept = POOL_NEW(compiler->pool, struct location);
    *kept = target.location;
    struct piece piece = {PIECE_POINTER, 64, .target = kept};
    struct location location = location_of_pieces(compiler->pool, &piece, 1);
    location.at_entry = kept->at_entry;
    return (struct operand){.type = type, .location = location};
}

static struct sonde_error *compile_fetch(struct compiler *compiler,
                                         const struct expression *expression, struct operand *out)
{
    struct operand base;
    TRY(compile_expression(compiler, expression->operands[0], &base));
    if (base.type->kind == TYPE_ARRAY || type_is_aggregate(base.type))
        base = operand_pointer_to(compiler, base);
    if (!type_is_integral(base.type) && base.type->kind != TYPE_POINTER)
        return compile_error(compiler, expression->operands[0], "this is %s, not an address",
                             base.type->name);
    const struct ir *address =
        ir_with(compiler->pool, FETCH_ADD, operand_bits(compiler, base), expression->number);
    *out = (struct operand){&type_long, location_in_memory(compiler->pool, address, false),
                            .is_untyped = true};
    return NULL;
}

static struct operand literal_operand(struct compiler *compiler,
                                      const struct expression *expression)
{
    if (expression->kind == EXPRESSION_STRING) {
        return (struct operand){type_array_of(compiler->pool, &type_char, expression->number + 1),
                                location_of_bytes(compiler->pool, (const uint8_t *)expression->text,
                                                  expression->number + 1),
                                .literal = expression};
    }
    uint64_t bits = expression->number;
    bool is_long =
        expression->is_long || (compiler->scope->has_long_literals && !expression->is_unsigned);
    const struct type *type = type_integer(is_long ? 8 : 4, !expression->is_unsigned);
    if (expression->kind == EXPRESSION_REAL) {
        memcpy(&bits, &expression->real, sizeof bits);
        type = expression->is_long ? &type_double : &type_float;
        bits = expression->is_long ? bits : fetch_operate(FETCH_REAL_TO_FLOAT, bits, 0);
    }
    return operand_of_value(compiler, type, ir_constant(compiler->pool, bits));
}

struct sonde_error *compile_expression(struct compiler *compiler,
                                       const struct expression *expression, struct operand *out)
{
    switch (expression->kind) {
    case EXPRESSION_INTEGER:
    case EXPRESSION_REAL:
    case EXPRESSION_STRING:
        *out = literal_operand(compiler, expression);
        return NULL;
    case EXPRESSION_FETCH:
        return compile_fetch(compiler, expression, out);
    case EXPRESSION_MEMBER:
        return compile_member(compiler, expression, out);
    case EXPRESSION_METHOD:
        return compile_method(compiler, expression, out);
    case EXPRESSION_INDEX:
    case EXPRESSION_SLICE:
        return compile_subscript(compiler, expression, out);
    case EXPRESSION_UNARY:
        if (expression->operation == OPERATION_DEREFERENCE)
            return compile_dereference(compiler, expression->operands[0], out);
        if (expression->operation == OPERATION_ADDRESS)
            return compile_address(compiler, expression, out);
        return compile_operator(compiler, expression, out);
    case EXPRESSION_CAST:
    case EXPRESSION_BINARY:
    case EXPRESSION_CONDITIONAL:
        return compile_operator(compiler, expression, out);
    default:
        return compiler->scope->find_value(compiler, expression, out);
    }
}
