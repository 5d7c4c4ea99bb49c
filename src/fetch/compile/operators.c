/* Arithmetic, comparisons and casts, by the rules of C. */
#include "fetch/compile/access.h"

/* An operand that has been read: an extended integer, an address, or the bits of a double. */
struct scalar {
    const struct type *type;
    const struct ir *value;
};

static bool is_real(const struct type *type)
{
    return type->kind == TYPE_FLOAT;
}

static struct sonde_error *read_scalar(struct compiler *compiler,
                                       const struct expression *expression, struct operand operand,
                                       struct scalar *out)
{
    operand = operand_content(compiler, operand);
    if (operand.type->kind == TYPE_ARRAY && !operand.literal && !operand.is_comm)
        operand = operand_pointer_to(compiler,
                                     operand_at(compiler, operand.type->target, operand.location));
    if (operand.type->kind == TYPE_FUNCTION)
        operand = operand_pointer_to(compiler, operand);
    const struct type *type = operand.type;
    if (operand.literal || operand.is_comm)
        return compile_error(compiler, expression, "a string can only be compared, with == or !=");
    if ((!type_is_integral(type) && !type_is_float_or_double(type) && type->kind != TYPE_POINTER) ||
        type->size > sizeof(uint64_t))
        return compile_error(compiler, expression, "%s can be shown, but not computed with",
                             type->name);
    *out = (struct scalar){type, operand_bits(compiler, operand)};
    if (is_real(type) && type->size == sizeof(float))
        out->value = ir_unary(compiler->pool, FETCH_REAL_FROM_FLOAT, out->value);
    /* A bit-field that an int can hold is promoted to one. */
    if (operand.bit_size && operand.bit_size < 32)
        out->type = &type_int;
    return NULL;
}

static struct sonde_error *compile_scalar(struct compiler *compiler,
                                          const struct expression *expression, struct scalar *out)
{
    struct operand operand;
    TRY(compile_expression(compiler, expression, &operand));
    return read_scalar(compiler, expression, operand, out);
}

static struct operand result(struct compiler *compiler, const struct type *type,
                             const struct ir *value)
{
    if (is_real(type) && type->size == sizeof(float))
        value = ir_unary(compiler->pool, FETCH_REAL_TO_FLOAT, value);
    return operand_of_value(compiler, type, value);
}

static const struct ir *truth_of(struct pool *pool, struct scalar scalar)
{
    if (is_real(scalar.type))
        return ir_with(pool, FETCH_EQUAL, ir_with(pool, FETCH_REAL_EQUAL, scalar.value, 0), 0);
    return ir_with(pool, FETCH_NOT_EQUAL, scalar.value, 0);
}

static bool is_unsigned_word(const struct type *type)
{
    return type->size == sizeof(uint64_t) && !type->is_signed;
}

static const struct ir *convert(struct pool *pool, struct scalar from, const struct type *to)
{
    const struct ir *value = from.value;
    if (to->kind == TYPE_BOOL)
        return truth_of(pool, from);
    if (is_real(to) && !is_real(from.type)) {
        if (to->size == sizeof(float) && from.type->size == sizeof(uint64_t))
            return ir_float_from_word(pool, value, from.type->is_signed);
        value = is_unsigned_word(from.type) ? ir_real_from_unsigned(pool, value)
                                            : ir_unary(pool, FETCH_REAL_FROM_SIGNED, value);
        if (to->size == sizeof(float))
            value =
                ir_unary(pool, FETCH_REAL_FROM_FLOAT, ir_unary(pool, FETCH_REAL_TO_FLOAT, value));
    }
    if (is_real(to))
        return value;
    if (is_real(from.type))
        value = is_unsigned_word(to) ? ir_real_to_unsigned(pool, value)
                                     : ir_unary(pool, FETCH_REAL_TO_SIGNED, value);
    return ir_extend(pool, value, (unsigned)to->size * 8, to->is_signed);
}

static const struct type *promoted(const struct type *type)
{
    if (is_real(type))
        return type;
    return type->size < 4 ? &type_int : type_integer(type->size, type->is_signed);
}

static const struct type *common_type(const struct type *a, const struct type *b)
{
    if (is_real(a) != is_real(b))
        return is_real(a) ? a : b;
    a = promoted(a);
    b = promoted(b);
    if (a->size != b->size)
        return a->size > b->size ? a : b;
    return a->is_signed ? b : a;
}

struct sonde_error *compile_truth(struct compiler *compiler, const struct expression *expression,
                                  const struct ir **out)
{
    struct operand operand;
    struct scalar scalar;
    TRY(compile_expression(compiler, expression, &operand));
    *out = operand_presence(compiler, operand);
    if (*out)
        return NULL;
    *out = ir_optimized_out();
    TRY(read_scalar(compiler, expression, operand, &scalar));
    *out = truth_of(compiler->pool, scalar);
    return NULL;
}

static struct sonde_error *compile_unary(struct compiler *compiler,
                                         const struct expression *expression, struct operand *out)
{
    struct pool *pool = compiler->pool;
    struct scalar a;
    if (expression->operation == OPERATION_NOT) {
        TRY(compile_truth(compiler, expression->operands[0], &a.value));
        *out = result(compiler, &type_bool, ir_with(pool, FETCH_EQUAL, a.value, 0));
        return NULL;
    }
    TRY(compile_scalar(compiler, expression->operands[0], &a));
    if (!is_real(a.type))
        *out = result(
            compiler, promoted(a.type),
            ir_with(pool, expression->operation == OPERATION_NEGATE ? FETCH_MULTIPLY : FETCH_XOR,
                    a.value, UINT64_MAX));
    else if (expression->operation == OPERATION_NEGATE)
        *out = result(compiler, a.type, ir_with(pool, FETCH_XOR, a.value, (uint64_t)INT64_MIN));
    else
        return compile_error(compiler, expression, "~ needs an integer");
    return NULL;
}

static struct sonde_error *compile_logical(struct compiler *compiler,
                                           const struct expression *expression, struct operand *out)
{
    const struct ir *left;
    const struct ir *right;
    TRY(compile_truth(compiler, expression->operands[0], &left));
    TRY(compile_truth(compiler, expression->operands[1], &right));
    bool is_and = expression->operation == OPERATION_AND;
    const struct ir *decided = ir_constant(compiler->pool, !is_and);
    *out =
        result(compiler, &type_bool,
               ir_select(compiler->pool, left, is_and ? right : decided, is_and ? decided : right));
    return NULL;
}

static struct sonde_error *compare_text(struct compiler *compiler,
                                        const struct expression *expression,
                                        const struct operand sides[2], struct operand *out)
{
    size_t other = sides[0].literal ? 1 : 0;
    const struct expression *literal = sides[1 - other].literal;
    struct ir node = {.kind = IR_COMM_EQUAL, .text = literal->text, .number = literal->number};
    struct text text;
    if (expression->operation != OPERATION_EQUAL && expression->operation != OPERATION_NOT_EQUAL)
        return compile_error(compiler, expression, "a string can only be compared, with == or !=");
    if (!sides[other].is_comm) {
        bool is_number = type_is_integral(sides[other].type) && !sides[other].is_untyped;
        if (is_number || sides[other].literal ||
            !operand_as_text(compiler, sides[other], true, &text))
            return compile_error(compiler, expression->operands[other],
                                 "this is %s, which cannot be compared with a string",
                                 sides[other].type->name);
        node.kind = IR_STRING_EQUAL;
        node.operands[0] = text.address;
        node.operands[1] = text.length ? text.length : ir_constant(compiler->pool, UINT64_MAX);
        node.is_counted = text.is_counted;
    }
    node.text = pool_text(compiler->pool, node.text, node.number);
    /* A name ends at its first NUL, though the target keeps it among more of them. */
    bool is_never_equal = sides[other].is_comm && memchr(node.text, 0, node.number);
    const struct ir *equal =
        is_never_equal ? ir_constant(compiler->pool, 0) : ir_node(compiler->pool, node);
    if (expression->operation == OPERATION_NOT_EQUAL)
        equal = ir_with(compiler->pool, FETCH_EQUAL, equal, 0);
    *out = result(compiler, &type_bool, equal);
    return NULL;
}

static bool is_pointer_arithmetic(enum operation operation, struct scalar a, struct scalar b)
{
    bool is_first = a.type->kind == TYPE_POINTER;
    bool is_second = b.type->kind == TYPE_POINTER;
    if (is_real(a.type) || is_real(b.type))
        return false;
    return operation == OPERATION_ADD ? is_first != is_second
                                      : operation == OPERATION_SUBTRACT && is_first;
}

static struct operand move_pointer(struct compiler *compiler, enum operation operation,
                                   struct scalar a, struct scalar b)
{
    struct pool *pool = compiler->pool;
    struct scalar pointer = a.type->kind == TYPE_POINTER ? a : b;
    struct scalar other = a.type->kind == TYPE_POINTER ? b : a;
    uint64_t stride = MAX(type_complete(pointer.type->target)->size, 1);
    if (other.type->kind == TYPE_POINTER) {
        const struct ir *distance = ir_binary(pool, FETCH_SUBTRACT, a.value, b.value);
        return result(compiler, &type_long, ir_with(pool, FETCH_DIVIDE_SIGNED, distance, stride));
    }
    return result(compiler, pointer.type,
                  ir_binary(pool, operation == OPERATION_ADD ? FETCH_ADD : FETCH_SUBTRACT,
                            pointer.value, ir_with(pool, FETCH_MULTIPLY, other.value, stride)));
}

static const struct {
    enum fetch_operation if_signed, if_unsigned;
    enum fetch_operation if_real; /* FETCH_ADD, which is 0, where there is none */
} operations[] = {
    [OPERATION_MULTIPLY] = {FETCH_MULTIPLY, FETCH_MULTIPLY, FETCH_REAL_MULTIPLY},
    [OPERATION_DIVIDE] = {FETCH_DIVIDE_SIGNED, FETCH_DIVIDE, FETCH_REAL_DIVIDE},
    [OPERATION_REMAINDER] = {FETCH_REMAINDER_SIGNED, FETCH_REMAINDER, 0},
    [OPERATION_ADD] = {FETCH_ADD, FETCH_ADD, FETCH_REAL_ADD},
    [OPERATION_SUBTRACT] = {FETCH_SUBTRACT, FETCH_SUBTRACT, FETCH_REAL_SUBTRACT},
    [OPERATION_SHIFT_LEFT] = {FETCH_SHIFT_LEFT, FETCH_SHIFT_LEFT, 0},
    [OPERATION_SHIFT_RIGHT] = {FETCH_SHIFT_RIGHT_SIGNED, FETCH_SHIFT_RIGHT, 0},
    [OPERATION_LESS] = {FETCH_LESS_SIGNED, FETCH_LESS, FETCH_REAL_LESS},
    [OPERATION_LESS_EQUAL] = {FETCH_LESS_EQUAL_SIGNED, FETCH_LESS_EQUAL, FETCH_REAL_LESS_EQUAL},
    [OPERATION_GREATER] = {FETCH_GREATER_SIGNED, FETCH_GREATER, FETCH_REAL_LESS},
    [OPERATION_GREATER_EQUAL] = {FETCH_GREATER_EQUAL_SIGNED, FETCH_GREATER_EQUAL,
                                 FETCH_REAL_LESS_EQUAL},
    [OPERATION_EQUAL] = {FETCH_EQUAL, FETCH_EQUAL, FETCH_REAL_EQUAL},
    [OPERATION_NOT_EQUAL] = {FETCH_NOT_EQUAL, FETCH_NOT_EQUAL, FETCH_REAL_EQUAL},
    [OPERATION_BIT_AND] = {FETCH_AND, FETCH_AND, 0},
    [OPERATION_BIT_XOR] = {FETCH_XOR, FETCH_XOR, 0},
    [OPERATION_BIT_OR] = {FETCH_OR, FETCH_OR, 0},
};

const struct ir *operate_as(struct pool *pool, enum operation operation, const struct type *type,
                            const struct ir *a, const struct ir *b)
{
    if (is_real(type) && !operations[operation].if_real)
        return NULL;
    if (!is_real(type))
        return ir_binary(pool,
                         type->is_signed ? operations[operation].if_signed
                                         : operations[operation].if_unsigned,
                         a, b);
    bool swaps = operation == OPERATION_GREATER || operation == OPERATION_GREATER_EQUAL;
    const struct ir *value =
        ir_binary(pool, operations[operation].if_real, swaps ? b : a, swaps ? a : b);
    return operation == OPERATION_NOT_EQUAL ? ir_with(pool, FETCH_EQUAL, value, 0) : value;
}

static struct sonde_error *operate_on(struct compiler *compiler,
                                      const struct expression *expression,
                                      const struct operand sides[2], struct operand *out)
{
    struct pool *pool = compiler->pool;
    enum operation operation = expression->operation;
    struct scalar a;
    struct scalar b;
    if (sides[0].literal || sides[1].literal)
        return compare_text(compiler, expression, sides, out);
    TRY(read_scalar(compiler, expression->operands[0], sides[0], &a));
    TRY(read_scalar(compiler, expression->operands[1], sides[1], &b));
    if (is_pointer_arithmetic(operation, a, b)) {
        *out = move_pointer(compiler, operation, a, b);
        return NULL;
    }
    const struct type *type = common_type(a.type, b.type);
    if (is_real(type) && !operations[operation].if_real)
        return compile_error(compiler, expression, "this operator needs integers");
    bool is_shift = operation == OPERATION_SHIFT_LEFT || operation == OPERATION_SHIFT_RIGHT;
    type = is_shift ? promoted(a.type) : type;
    const struct ir *value = operate_as(pool, operation, type, convert(pool, a, type),
                                        is_shift ? b.value : convert(pool, b, type));
    bool compares = operation >= OPERATION_LESS && operation <= OPERATION_NOT_EQUAL;
    *out = result(compiler, compares ? &type_bool : type, value);
    return NULL;
}

static struct sonde_error *compile_binary(struct compiler *compiler,
                                          const struct expression *expression, struct operand *out)
{
    struct pool *pool = compiler->pool;
    const struct expression *right = expression->operands[1];
    bool differs = expression->operation == OPERATION_NOT_EQUAL;
    bool is_equality = differs || expression->operation == OPERATION_EQUAL;
    struct operand sides[2];
    TRY(compile_expression(compiler, expression->operands[0], &sides[0]));
    const struct ir *is_variant = NULL;
    if (is_equality && (right->kind == EXPRESSION_NAME || right->kind == EXPRESSION_STRING))
        is_variant =
            operand_is_variant(compiler, sides[0], right->text, right->kind == EXPRESSION_STRING);
    if (is_variant) {
        *out = result(compiler, &type_bool,
                      differs ? ir_with(pool, FETCH_EQUAL, is_variant, 0) : is_variant);
        return NULL;
    }
    TRY(compile_expression(compiler, right, &sides[1]));
    const struct ir *has[2];
    for (size_t i = 0; i < 2; i++) {
        has[i] = operand_presence(compiler, sides[i]);
        sides[i] = operand_content(compiler, sides[i]);
    }
    TRY(operate_on(compiler, expression, sides, out));
    /* An empty optional equals no value. */
    if (is_equality && !has[0] != !has[1])
        *out = result(compiler, &type_bool,
                      ir_select(pool, has[0] ? has[0] : has[1], operand_bits(compiler, *out),
                                ir_constant(pool, differs)));
    return NULL;
}

static struct sonde_error *compile_conditional(struct compiler *compiler,
                                               const struct expression *expression,
                                               struct operand *out)
{
    const struct ir *condition;
    struct scalar a;
    struct scalar b;
    TRY(compile_truth(compiler, expression->operands[0], &condition));
    TRY(compile_scalar(compiler, expression->operands[1], &a));
    TRY(compile_scalar(compiler, expression->operands[2], &b));
    const struct type *type = a.type->kind == TYPE_POINTER || a.type == b.type ? a.type
                              : b.type->kind == TYPE_POINTER                   ? b.type
                                                             : common_type(a.type, b.type);
    struct pool *pool = compiler->pool;
    *out = result(compiler, type,
                  ir_select(pool, condition, convert(pool, a, type), convert(pool, b, type)));
    return NULL;
}

static struct sonde_error *compile_cast(struct compiler *compiler,
                                        const struct expression *expression, struct operand *out)
{
    const struct type *type;
    TRY(compiler->scope->find_type(compiler, expression, &type));
    for (uint64_t stars = 0; stars < expression->number; stars++)
        type = type_pointer_to(compiler->pool, type);
    struct operand operand;
    TRY(compile_expression(compiler, expression->operands[0], &operand));
    if (type_is_aggregate(type) || type->kind == TYPE_ARRAY) {
        const struct ir *address = location_address(compiler->pool, operand.location, 0, NULL);
        *out = operand_at(compiler, type,
                          address && type->size > operand.type->size
                              ? location_in_memory(compiler->pool, address, false)
                              : operand.location);
        return NULL;
    }
    if (!type->size || type->size > sizeof(uint64_t) ||
        (is_real(type) && !type_is_float_or_double(type)))
        return compile_error(compiler, expression, "nothing can be cast to %s", type->name);
    if (type_is_integral(operand.type) && operand.type->size > sizeof(uint64_t))
        operand.type = &type_long;
    struct scalar scalar;
    TRY(read_scalar(compiler, expression->operands[0], operand, &scalar));
    *out = result(compiler, type, convert(compiler->pool, scalar, type));
    return NULL;
}

struct sonde_error *compile_operator(struct compiler *compiler, const struct expression *expression,
                                     struct operand *out)
{
    if (expression->kind == EXPRESSION_CAST)
        return compile_cast(compiler, expression, out);
    if (expression->kind == EXPRESSION_CONDITIONAL)
        return compile_conditional(compiler, expression, out);
    if (expression->kind == EXPRESSION_UNARY)
        return compile_unary(compiler, expression, out);
    if (expression->operation == OPERATION_AND || expression->operation == OPERATION_OR)
        return compile_logical(compiler, expression, out);
    return compile_binary(compiler, expression, out);
}
