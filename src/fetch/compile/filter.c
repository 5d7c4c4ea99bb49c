#include "fetch/compile/filter.h"

#include "fetch/compile/compiler.h"
#include "spec/parser.h"

struct event_scope {
    struct name_scope names;
    const struct event_fields *fields;
};

static const struct event_fields *fields_of(const struct compiler *compiler)
{
    return ((const struct event_scope *)compiler->scope)->fields;
}

static struct sonde_error *no_such_field(struct compiler *compiler,
                                         const struct expression *expression)
{
    return error_hint(compile_error(compiler, expression, "this event has no such value"), "%s",
                      fields_of(compiler)->hint);
}

static struct sonde_error *find_field(struct compiler *compiler,
                                      const struct expression *expression, struct operand *out)
{
    const struct event_fields *event = fields_of(compiler);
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

static struct sonde_error *find_type(struct compiler *compiler, const struct expression *cast,
                                     const struct type **out)
{
    *out = type_builtin(cast->text);
    return *out ? NULL : compile_error(compiler, cast, "a filter knows only the types of C itself");
}

/* The program's memory is long gone when a filter is tested. */
static const struct expression *find_read(const struct expression *expression)
{
    enum expression_kind kind = expression->kind;
    if (kind == EXPRESSION_FETCH || kind == EXPRESSION_MEMBER || kind == EXPRESSION_METHOD ||
        kind == EXPRESSION_INDEX || kind == EXPRESSION_SLICE ||
        (kind == EXPRESSION_CAST && expression->number) ||
        (kind == EXPRESSION_UNARY && expression->operation > OPERATION_COMPLEMENT))
        return expression;
    const struct expression *found = NULL;
    for (size_t i = 0; i < COUNT_OF(expression->operands) && !found; i++)
        found = expression->operands[i] ? find_read(expression->operands[i]) : NULL;
    return found;
}

struct sonde_error *event_filter_parse(struct pool *pool, struct probe *source,
                                       const struct expression **out)
{
    struct parser parser = {source, pool, source->text, source->text + strlen(source->text), 0};
    TRY(parse_expression(&parser, out));
    parser_skip_space(&parser);
    if (parser.at < parser.end)
        return parser_error(&parser, parser.at, parser.end, "expected the end of the filter");
    return NULL;
}

struct sonde_error *event_filter_compile(struct pool *pool, const char *text,
                                         const struct event_fields *fields, const struct ir **out)
{
    struct probe source = {.text = text};
    const struct expression *condition;
    TRY(event_filter_parse(pool, &source, &condition));
    /* The fields all have 64 bits, so what would overflow an int is meant to have them too. */
    struct event_scope scope = {{find_field, find_type, .has_long_literals = true}, fields};
    struct compiler compiler = {&source, &scope.names, .pool = pool};
    if (find_read(condition))
        return no_such_field(&compiler, find_read(condition));
    TRY(compile_truth(&compiler, condition, out));
    if ((*out)->kind == IR_UNAVAILABLE)
        return compile_error(&compiler, condition, "this condition always divides by zero");
    return NULL;
}

static bool field_value(const void *numbers, const struct ir *node, struct ir_result *out)
{
    if (node->kind != IR_REGISTER)
        return false;
    *out = IR_KNOWN(((const uint64_t *)numbers)[node->number]);
    return true;
}

struct ir_inputs event_filter_inputs(const uint64_t *numbers, const char *text)
{
    return (struct ir_inputs){numbers, field_value, .comm = text};
}
