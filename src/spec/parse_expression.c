/* C expressions, and the fetch syntax of the kernel's probes, by precedence climbing. */
#include "base/buffer.h"
#include "spec/parser.h"

static struct sonde_error *parse_unary(struct parser *parser, const struct expression **out);

static struct sonde_error *too_deep(const struct parser *parser, const char *start)
{
    return parser_error(parser, start, parser->at, "an expression may nest at most %d deep",
                        EXPRESSION_MAX_DEPTH);
}

/* Stores a node that runs from `start` to where the parser is. */
static struct sonde_error *finish(struct parser *parser, const char *start, struct expression node,
                                  const struct expression **out)
{
    const char *end = parser->at;
    while (end > start && is_space(end[-1]))
        end--;
    node.span = parser_span(parser, start, end);
    for (size_t i = 0; i < COUNT_OF(node.operands); i++)
        if (node.operands[i] && node.operands[i]->depth >= node.depth)
            node.depth = node.operands[i]->depth + 1;
    *out = memcpy(POOL_NEW(parser->pool, struct expression), &node, sizeof node);
    return node.depth > EXPRESSION_MAX_DEPTH ? too_deep(parser, start) : NULL;
}

static struct sonde_error *expect(struct parser *parser, const char *text)
{
    parser_skip_space(parser);
    if (parser_accept(parser, text))
        return NULL;
    return parser_error(parser, parser->at, parser->at + 1, "expected '%s' here", text);
}

static bool is_numbered(const char *name, const char *prefix, uint64_t *number)
{
    size_t length = strlen(prefix);
    if (strncmp(name, prefix, length) != 0)
        return false;
    size_t digits = strspn(name + length, "0123456789");
    *number = strtoull(name + length, NULL, 10);
    return digits && digits <= 4 && !name[length + digits];
}

bool expression_from_special_name(const char *name, struct expression *out)
{
    if (strcmp(name, "retval") == 0 || strcmp(name, "rv") == 0 ||
        (is_numbered(name, "ret", &out->number) && out->number))
        out->kind = EXPRESSION_RETVAL;
    else if (strcmp(name, "comm") == 0)
        out->kind = EXPRESSION_COMM;
    else if (strcmp(name, "stack") == 0)
        out->kind = EXPRESSION_STACK;
    else if (is_numbered(name, "stack", &out->number))
        out->kind = EXPRESSION_STACK_SLOT;
    else if (is_numbered(name, "arg", &out->number) && out->number)
        out->kind = EXPRESSION_ARGUMENT;
    else
        return false;
    return true;
}

static void skip_qualified_name(struct parser *parser)
{
    do
        parser_skip_name(parser);
    while (is_name_start(parser_peek(parser, 2)) && parser_accept(parser, "::"));
}

/* A file's name ends with its suffix, so that a member or an operator can follow it. */
static struct sonde_error *parse_source(struct parser *parser, struct pattern *out)
{
    const char *start = parser->at;
    if (parser_accept(parser, "\"")) {
        while (parser->at < parser->end && *parser->at++ != '"')
            continue;
    } else {
        for (char c; (c = parser_peek(parser, 0)); parser->at++) {
            bool is_complete = has_source_suffix(start, (size_t)(parser->at - start));
            if (!is_name_part(c) && c != '/' && (is_complete || !strchr(".-+", c)))
                break;
        }
    }
    *out = parser_pattern(parser, start, parser->at);
    return out->text[0] ? NULL : parser_error(parser, start, start, "expected a source file here");
}

static struct sonde_error *parse_sigil(struct parser *parser, struct expression *node)
{
    const char *sigil = parser->at++;
    skip_qualified_name(parser);
    node->text = parser_text_from(parser, sigil + 1);
    node->kind = *sigil == '%' ? EXPRESSION_REGISTER : EXPRESSION_SYMBOL;
    if (*sigil == '$' && !expression_from_special_name(node->text, node))
        return error_hint(
            parser_error(parser, sigil, parser->at, "unknown value $%s", node->text),
            "There are $retval, $ret1 and up, $arg1 and up, $stack, $stack0 and up, and $comm; "
            "$params and $vars stand alone.");
    if (!node->text[0])
        return parser_error(parser, sigil, parser->at, "expected the name of a %s after '%c'",
                            *sigil == '%' ? "register" : "symbol", *sigil);
    return NULL;
}

static struct sonde_error *parse_primary(struct parser *parser, const struct expression **out)
{
    const char *start = parser->at;
    char first = parser_peek(parser, 0);
    struct expression node = {.kind = EXPRESSION_NAME};
    if (parser_accept(parser, "(")) {
        TRY(parse_expression(parser, out));
        return expect(parser, ")");
    }
    if (is_digit(first) || first == '"' || first == '\'' ||
        (first == '.' && is_digit(parser_peek(parser, 1)))) {
        TRY(parse_literal(parser, &node));
    } else if (first == '$' || first == '%' || first == '@') {
        TRY(parse_sigil(parser, &node));
    } else if (is_name_start(first) ||
               (parser_sees(parser, "::") && is_name_start(parser_peek(parser, 2)))) {
        skip_qualified_name(parser);
        node.text = parser_text_from(parser, start);
        if (parser_accept(parser, "@"))
            TRY(parse_source(parser, &node.source));
    } else {
        return parser_error(parser, start, start + 1, "expected a value here");
    }
    return finish(parser, start, node, out);
}

static struct sonde_error *parse_subscript(struct parser *parser, struct expression *node)
{
    node->kind = EXPRESSION_INDEX;
    TRY(parse_expression(parser, &node->operands[1]));
    if (parser_accept(parser, "..")) {
        node->kind = EXPRESSION_SLICE;
        TRY(parse_expression(parser, &node->operands[2]));
    }
    return expect(parser, "]");
}

static struct sonde_error *parse_member(struct parser *parser, struct expression *node)
{
    parser_skip_space(parser);
    const char *name = parser->at;
    skip_qualified_name(parser);
    node->kind = EXPRESSION_MEMBER;
    node->text = parser_text_from(parser, name);
    if (!node->text[0])
        return parser_error(parser, name, name + 1, "expected a member's name");
    if (!parser_accept(parser, "("))
        return NULL;
    node->kind = EXPRESSION_METHOD;
    parser_skip_space(parser);
    if (!parser_sees(parser, ")"))
        TRY(parse_expression(parser, &node->operands[1]));
    return expect(parser, ")");
}

/* `*out` is the operand, which began at `start`. */
static struct sonde_error *parse_postfixes(struct parser *parser, const char *start,
                                           const struct expression **out)
{
    for (;;) {
        struct expression node = {.operands = {*out}};
        parser_skip_space(parser);
        if (parser_accept(parser, "["))
            TRY(parse_subscript(parser, &node));
        else if (parser_accept(parser, "->") ||
                 (!parser_sees(parser, "..") && parser_accept(parser, ".")))
            TRY(parse_member(parser, &node));
        else if (parser_sees(parser, "("))
            return parser_error(parser, start, parser->at + 1, "a probe cannot call a function");
        else
            return NULL;
        TRY(finish(parser, start, node, out));
    }
}

static bool sees_fetch(const struct parser *parser)
{
    struct parser ahead = *parser;
    if (!(parser_accept(&ahead, "+") || parser_accept(&ahead, "-")) ||
        !is_digit(parser_peek(&ahead, 0)))
        return false;
    parser_skip_name(&ahead);
    return parser_sees(&ahead, "(");
}

static struct sonde_error *parse_fetch(struct parser *parser, const struct expression **out)
{
    const char *start = parser->at++;
    struct expression node = {.kind = EXPRESSION_FETCH};
    TRY(parse_number(parser, "an offset", &node.number));
    if (*start == '-')
        node.number = -node.number;
    TRY(expect(parser, "("));
    TRY(parse_expression(parser, &node.operands[0]));
    TRY(expect(parser, ")"));
    return finish(parser, start, node, out);
}

static void skip_template_arguments(struct parser *parser)
{
    struct parser ahead = *parser;
    int depth = 0;
    while (parser_sees(&ahead, "<") || (depth && ahead.at < ahead.end && *ahead.at != ')')) {
        depth += (*ahead.at == '<') - (*ahead.at == '>');
        ahead.at++;
    }
    if (!depth)
        parser->at = ahead.at;
}

static bool sees_operand(const struct parser *parser)
{
    char next = parser_peek(parser, 0);
    if (parser_sees(parser, "&&") || parser_sees(parser, "!=") || parser_sees(parser, "->"))
        return false;
    return is_name_part(next) || sees_fetch(parser) || (next && strchr("($@'\"~!*&-%", next));
}

/*
 * Takes `(type)` if that is what follows. The parser knows no types, so a lone name in
 * parentheses counts as one whenever an operand comes next.
 */
static bool take_cast(struct parser *parser, struct expression *node)
{
    struct parser ahead = *parser;
    SCOPED_BUFFER name = {0};
    uint64_t stars = 0;
    if (!parser_accept(&ahead, "("))
        return false;
    for (parser_skip_space(&ahead); !parser_accept(&ahead, ")"); parser_skip_space(&ahead)) {
        const char *word = ahead.at;
        if (name.size && parser_accept(&ahead, "*")) {
            stars++;
            continue;
        }
        if (!is_name_start(parser_peek(&ahead, 0)))
            return false;
        skip_qualified_name(&ahead);
        skip_template_arguments(&ahead);
        const char *text = parser_text_from(&ahead, word);
        if (strcmp(text, "const") == 0 || strcmp(text, "volatile") == 0)
            continue;
        if (stars)
            return false;
        buffer_format(&name, "%s%s", name.size ? " " : "", text);
    }
    parser_skip_space(&ahead);
    if (!name.size || !(stars || sees_operand(&ahead)))
        return false;
    node->kind = EXPRESSION_CAST;
    node->text = pool_text(parser->pool, buffer_string(&name), name.size);
    node->number = stars;
    parser->at = ahead.at;
    return true;
}

static bool take_prefix_operator(struct parser *parser, struct expression *node)
{
    static const char signs[] = "-!~*&";
    static const enum operation operations[] = {OPERATION_NEGATE, OPERATION_NOT,
                                                OPERATION_COMPLEMENT, OPERATION_DEREFERENCE,
                                                OPERATION_ADDRESS};
    const char *sign = parser->at < parser->end ? strchr(signs, *parser->at) : NULL;
    if (!sign)
        return false;
    parser->at++;
    node->kind = EXPRESSION_UNARY;
    node->operation = operations[sign - signs];
    return true;
}

static struct sonde_error *parse_prefixed(struct parser *parser, const struct expression **out)
{
    const char *start = parser->at;
    struct expression node = {0};
    if (sees_fetch(parser)) {
        TRY(parse_fetch(parser, out));
    } else if (parser_accept(parser, "+")) {
        return parse_unary(parser, out);
    } else if (take_prefix_operator(parser, &node) || take_cast(parser, &node)) {
        TRY(parse_unary(parser, &node.operands[0]));
        return finish(parser, start, node, out);
    } else {
        TRY(parse_primary(parser, out));
    }
    return parse_postfixes(parser, start, out);
}

static struct sonde_error *parse_unary(struct parser *parser, const struct expression **out)
{
    parser_skip_space(parser);
    if (parser->depth > EXPRESSION_MAX_DEPTH)
        return too_deep(parser, parser->at);
    parser->depth++;
    struct sonde_error *error = parse_prefixed(parser, out);
    parser->depth--;
    return error;
}

const struct binary_operator binary_operators[] = {
    {"||", OPERATION_OR, 1},
    {"&&", OPERATION_AND, 2},
    {"|", OPERATION_BIT_OR, 3},
    {"^", OPERATION_BIT_XOR, 4},
    {"&", OPERATION_BIT_AND, 5},
    {"==", OPERATION_EQUAL, 6},
    {"!=", OPERATION_NOT_EQUAL, 6},
    {"<<", OPERATION_SHIFT_LEFT, 8},
    {">>", OPERATION_SHIFT_RIGHT, 8},
    {"<=", OPERATION_LESS_EQUAL, 7},
    {">=", OPERATION_GREATER_EQUAL, 7},
    {"<", OPERATION_LESS, 7},
    {">", OPERATION_GREATER, 7},
    {"+", OPERATION_ADD, 9},
    {"-", OPERATION_SUBTRACT, 9},
    {"*", OPERATION_MULTIPLY, 10},
    {"/", OPERATION_DIVIDE, 10},
    {"%", OPERATION_REMAINDER, 10},
    {0},
};

static const struct binary_operator *next_operator(struct parser *parser)
{
    parser_skip_space(parser);
    for (const struct binary_operator *each = binary_operators; each->sign; each++)
        if (parser_sees(parser, each->sign))
            return each;
    return NULL;
}

static struct sonde_error *parse_binary(struct parser *parser, int precedence,
                                        const struct expression **out)
{
    parser_skip_space(parser);
    const char *start = parser->at;
    TRY(parse_unary(parser, out));
    for (const struct binary_operator *next;
         (next = next_operator(parser)) && next->precedence >= precedence;) {
        struct expression node = {
            .kind = EXPRESSION_BINARY, .operation = next->operation, .operands = {*out}};
        parser_accept(parser, next->sign);
        TRY(parse_binary(parser, next->precedence + 1, &node.operands[1]));
        TRY(finish(parser, start, node, out));
    }
    return NULL;
}

struct sonde_error *parse_expression(struct parser *parser, const struct expression **out)
{
    parser_skip_space(parser);
    const char *start = parser->at;
    TRY(parse_binary(parser, 1, out));
    if (!parser_accept(parser, "?"))
        return NULL;
    struct expression node = {.kind = EXPRESSION_CONDITIONAL, .operands = {*out}};
    parser->depth++;
    TRY(parse_expression(parser, &node.operands[1]));
    TRY(expect(parser, ":"));
    TRY(parse_expression(parser, &node.operands[2]));
    parser->depth--;
    return finish(parser, start, node, out);
}
