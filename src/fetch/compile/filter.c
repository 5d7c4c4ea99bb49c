#include "fetch/compile/filter.h"

#include "fetch/compile/compiler.h"
#include "spec/parser.h"

static struct sonde_error *no_such_field(struct compiler *compiler,
                                         const struct expression *expression)
{
    return error_hint(compile_error(compiler, expression, "this event has no such value"), "%s",
                      compiler->event->hint);
}

struct sonde_error *compile_event_field(struct compiler *compiler,
                                        const struct expression *expression, struct operand *out)
{
    const struct event_fields *event = compiler->event;
    struct pool *pool = compiler->pool;
    if (expression->kind != EXPRESSION_NAME)
        return no_such_field(compiler, expression);
    for (size_t i = 0; event->numbers[i]; i++) {
        if (strcmp(expression->text, event->numbers[i]) != 0)
            continue;
        *out = operand_of_value(compiler, &type_unsigned_long, ir_leaf(pool, IR_REGISTER, i));
        return NULL;
    }
    if (strcmp(expression->text, "NULL") == 0)
        *out = operand_of_value(compiler, &type_unsigned_long, ir_constant(pool, 0));
    else if (strcmp(expression->text, event->text) == 0)
        *out = (struct operand){type_array_of(pool, &type_char, 0), .is_comm = true};
    else
        return no_such_field(compiler, expression);
    return NULL;
}

/* The program's memory is long gone when a filter is tested. */
static const struct expression *find_read(const struct expression *expression)
{
    enum expression_kind kind = expression->kind;
    if (kind == EXPRESSION_FETCH || kind == EXPRESSION_MEMBER || kind == EXPRESSION_INDEX ||
        kind == EXPRESSION_SLICE || (kind == EXPRESSION_CAST && expression->number) ||
        (kind == EXPRESSION_UNARY && expression->operation > OPERATION_COMPLEMENT))
        return expression;
    const struct expression *found = NULL;
    for (size_t i = 0; i < COUNT_OF(expression->operands) && !found; i++)
        found = expression->operands[i] ? find_read(expression->operands[i]) : NULL;
    return found;
}

struct sonde_error *event_filter_compile(struct pool *pool, const char *text,
                                         const struct event_fields *fields, const struct ir **out)
{
    struct probe source = {.text = text};
    struct parser parser = {&source, pool, text, text + strlen(text), 0};
    const struct expression *condition;
    TRY(parse_expression(&parser, &condition));
    parser_skip_space(&parser);
    if (parser.at < parser.end)
        return parser_error(&parser, parser.at, parser.end, "expected the end of the filter");
    struct compiler compiler = {.probe = &source, .event = fields, .pool = pool};
    if (find_read(condition))
        return no_such_field(&compiler, find_read(condition));
    TRY(compile_truth(&compiler, condition, out));
    if ((*out)->kind == IR_UNAVAILABLE)
        return compile_error(&compiler, condition, "this condition always divides by zero");
    return NULL;
}

bool event_filter_compute(const struct ir *ir, const uint64_t *numbers, const char *text,
                          uint64_t *out)
{
    uint64_t a = 0, b = 0;
    if (ir->operands[0] && !event_filter_compute(ir->operands[0], numbers, text, &a))
        return false;
    switch (ir->kind) {
    case IR_CONSTANT:
        *out = ir->number;
        return true;
    case IR_REGISTER:
        *out = numbers[ir->number];
        return true;
    case IR_COMM_EQUAL:
        *out = strlen(text) == ir->number && memcmp(text, ir->text, ir->number) == 0;
        return true;
    case IR_EXTEND:
        *out = fetch_extend(a, (unsigned)ir->number, ir->is_signed);
        return true;
    case IR_SELECT:
        return event_filter_compute(ir->operands[a ? 1 : 2], numbers, text, out);
    case IR_UNARY:
    case IR_BINARY:
        if (ir->operands[1] && !event_filter_compute(ir->operands[1], numbers, text, &b))
            return false;
        *out = fetch_operate(ir->operation, a, b);
        return b || !fetch_is_division(ir->operation);
    default:
        return false;
    }
}
