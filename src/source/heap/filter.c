#include "source/heap/filter.h"

#include "spec/parser.h"

struct call {
    const char *op;
    const struct allocation *fields;
};

static bool is_name(const struct expression *expression, const char *name)
{
    return expression->kind == EXPRESSION_NAME && strcmp(expression->text, name) == 0;
}

/* The string in `op == "free"`, or NULL for any other expression. */
static const char *compared_op(const struct expression *expression)
{
    if (expression->kind != EXPRESSION_BINARY ||
        (expression->operation != OPERATION_EQUAL && expression->operation != OPERATION_NOT_EQUAL))
        return NULL;
    for (unsigned side = 0; side < 2; side++) {
        const struct expression *other = expression->operands[1 - side];
        if (is_name(expression->operands[side], "op") && other->kind == EXPRESSION_STRING)
            return other->text;
    }
    return NULL;
}

static struct sonde_error *check(const struct probe *text, const struct expression *expression)
{
    if (compared_op(expression) || expression->kind == EXPRESSION_INTEGER ||
        is_name(expression, "size") || is_name(expression, "ptr") || is_name(expression, "old_ptr"))
        return NULL;
    bool is_arithmetic =
        expression->kind == EXPRESSION_BINARY ||
        (expression->kind == EXPRESSION_UNARY && expression->operation <= OPERATION_COMPLEMENT);
    if (!is_arithmetic)
        return error_hint(probe_error(text, expression->span, "the heap event has no such value"),
                          "It has the numbers size, ptr and old_ptr, and op, as in "
                          "op == \"calloc\".");
    TRY(check(text, expression->operands[0]));
    return expression->operands[1] ? check(text, expression->operands[1]) : NULL;
}

static uint64_t evaluate(const struct expression *expression, const struct call *call);

static uint64_t operate(const struct expression *expression, const struct call *call)
{
    uint64_t a = evaluate(expression->operands[0], call);
    uint64_t b = expression->operands[1] ? evaluate(expression->operands[1], call) : 0;
    const uint64_t results[] = {
        [OPERATION_NEGATE] = -a,
        [OPERATION_NOT] = !a,
        [OPERATION_COMPLEMENT] = ~a,
        [OPERATION_MULTIPLY] = a * b,
        [OPERATION_DIVIDE] = b ? a / b : 0,
        [OPERATION_REMAINDER] = b ? a % b : 0,
        [OPERATION_ADD] = a + b,
        [OPERATION_SUBTRACT] = a - b,
        [OPERATION_SHIFT_LEFT] = b < 64 ? a << b : 0,
        [OPERATION_SHIFT_RIGHT] = b < 64 ? a >> b : 0,
        [OPERATION_LESS] = (a < b),
        [OPERATION_LESS_EQUAL] = a <= b,
        [OPERATION_GREATER] = (a > b),
        [OPERATION_GREATER_EQUAL] = a >= b,
        [OPERATION_EQUAL] = a == b,
        [OPERATION_NOT_EQUAL] = a != b,
        [OPERATION_BIT_AND] = a & b,
        [OPERATION_BIT_XOR] = a ^ b,
        [OPERATION_BIT_OR] = a | b,
        [OPERATION_AND] = a && b,
        [OPERATION_OR] = a || b,
    };
    return results[expression->operation];
}

static uint64_t evaluate(const struct expression *expression, const struct call *call)
{
    if (expression->kind == EXPRESSION_INTEGER)
        return expression->number;
    if (is_name(expression, "size"))
        return call->fields->size;
    if (expression->kind == EXPRESSION_NAME)
        return is_name(expression, "ptr") ? call->fields->pointer : call->fields->old_pointer;
    const char *op = compared_op(expression);
    if (op)
        return (strcmp(op, call->op) == 0) == (expression->operation == OPERATION_EQUAL);
    return operate(expression, call);
}

static bool is_constant(const struct expression *expression)
{
    return !expression ||
           (expression->kind != EXPRESSION_NAME && is_constant(expression->operands[0]) &&
            is_constant(expression->operands[1]));
}

/* From each part of the form `size > 100`, among those that && joins. */
static void narrow_sizes(struct heap_filter *filter, const struct expression *part)
{
    if (part->kind != EXPRESSION_BINARY)
        return;
    enum operation operation = part->operation;
    if (operation == OPERATION_AND) {
        narrow_sizes(filter, part->operands[0]);
        narrow_sizes(filter, part->operands[1]);
    }
    if (!is_name(part->operands[0], "size") || !is_constant(part->operands[1]))
        return;
    uint64_t bound = evaluate(part->operands[1], &(struct call){"", &(struct allocation){0}});
    bool equal = operation == OPERATION_EQUAL;
    if (equal || operation == OPERATION_GREATER || operation == OPERATION_GREATER_EQUAL)
        filter->min_size = MAX(filter->min_size, bound + (operation == OPERATION_GREATER));
    if (equal || operation == OPERATION_LESS || operation == OPERATION_LESS_EQUAL)
        filter->max_size = MIN(filter->max_size, bound - (operation == OPERATION_LESS));
}

struct sonde_error *heap_filter_parse(const char *text, struct heap_filter *out)
{
    *out = (struct heap_filter){.max_size = UINT64_MAX};
    if (!text)
        return NULL;
    struct probe source = {.text = text};
    struct parser parser = {&source, &out->pool, text, text + strlen(text), 0};
    TRY(parse_expression(&parser, &out->condition));
    parser_skip_space(&parser);
    if (parser.at < parser.end)
        return parser_error(&parser, parser.at, parser.end, "expected the end of the filter");
    TRY(check(&source, out->condition));
    narrow_sizes(out, out->condition);
    return NULL;
}

void heap_filter_free(struct heap_filter *filter)
{
    pool_free(&filter->pool);
}

bool heap_filter_passes(const struct heap_filter *filter, const char *op,
                        const struct allocation *call)
{
    return !filter->condition || evaluate(filter->condition, &(struct call){op, call});
}
