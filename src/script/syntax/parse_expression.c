/* Expressions. */
#include "script/syntax/literal.h"
#include "script/syntax/parser.h"

struct measured_node {
    struct node node;
    unsigned depth;
};

static struct sonde_error *parse_unary(struct token_reader *reader, const struct node **out);

struct sonde_error *script_add_node(struct token_reader *reader, const struct token *first,
                                    struct node node, const struct node **out)
{
    struct pool *pool = &reader->tree->pool;
    unsigned depth = 0;
    for (uint32_t i = 0; i < node.count; i++)
        depth = MAX(depth, ((const struct measured_node *)node.children[i])->depth);
    if (depth == SCRIPT_MAX_DEPTH)
        return error_hint(token_too_deep(reader->tree, first),
                          "Each operator of a chain is a level, and each 'else if' is two.");
    node.span = span_join(first->span, reader->at[-1].span);
    node.children = pool_copy(pool, node.children, node.count * sizeof *node.children);
    *out = pool_copy(pool, &(struct measured_node){node, depth + 1}, sizeof(struct measured_node));
    return NULL;
}

static const char *spelling(struct token_reader *reader, const struct token *token)
{
    return pool_text(&reader->tree->pool, token->text, token->length);
}

static const char *keep(struct token_reader *reader, struct buffer *text)
{
    return pool_text(&reader->tree->pool, buffer_string(text), text->size);
}

/* Expressions with commas between them, and then `closing`. */
static struct sonde_error *parse_list(struct token_reader *reader, const char *closing,
                                      node_list *out)
{
    do {
        if (out->count && tokens_see(reader, closing))
            break;
        const struct node *item;
        TRY(script_parse_expression(reader, &item));
        VECTOR_PUSH(out, item);
    } while (tokens_accept(reader, ","));
    if (tokens_accept(reader, closing))
        return NULL;
    return tokens_expected(reader, *closing == ')' ? "',' or ')'" : "',' or ']'");
}

/* sizeof(...) or offsetof(..., member). */
static struct sonde_error *parse_measure(struct token_reader *reader, const struct node **out)
{
    const struct token *first = reader->at++;
    const struct node *operand = NULL;
    struct node node = {.kind = token_is(first, "sizeof") ? NODE_SIZEOF : NODE_OFFSETOF};
    TRY(tokens_expect(reader, "("));
    if (script_is_type(reader, reader->at))
        TRY(script_parse_type(reader, &node.type));
    else
        TRY(script_parse_expression(reader, &operand));
    node.children = &operand;
    node.count = operand != NULL;
    if (node.kind == NODE_OFFSETOF) {
        SCOPED_BUFFER path = {0};
        TRY(tokens_expect(reader, ","));
        do {
            if (!reader->at->identifier)
                return tokens_expected(reader, "the name of a member");
            buffer_format(&path, "%s%s", path.size ? "." : "", reader->at++->identifier->name);
        } while (tokens_accept(reader, "."));
        node.text = keep(reader, &path);
    }
    TRY(tokens_expect(reader, ")"));
    return script_add_node(reader, first, node, out);
}

static struct sonde_error *parse_name(struct token_reader *reader, struct node *node,
                                      node_list *arguments)
{
    static const char *const keywords[] = {"if",  "else",  "while",    "for",   "unroll",
                                           "let", "break", "continue", "return"};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (tokens_see(reader, keywords[i]))
            return tokens_expected(reader, "a value");
    if (token_keyword(reader->at) == C_TAG || token_keyword(reader->at) == C_TYPEDEF)
        return error_hint(tokens_expected(reader, "a value"), "Declare types outside the clauses.");
    SCOPED_BUFFER name = {0};
    script_take_name(reader, &name);
    node->text = keep(reader, &name);
    node->kind = tokens_accept(reader, "(") ? NODE_CALL : NODE_NAME;
    if (node->kind == NODE_NAME || tokens_accept(reader, ")"))
        return NULL;
    return parse_list(reader, ")", arguments);
}

static struct sonde_error *parse_parameter(struct token_reader *reader, struct node *node)
{
    const struct script_tree *tree = reader->tree;
    const struct token *token = reader->at++;
    if (token_is(token, "$#")) {
        *node = (struct node){.kind = NODE_INTEGER, .number = tree->parameter_count};
        return NULL;
    }
    uint64_t number = strtoull(spelling(reader, token) + 1, NULL, 10);
    if (!number || number > UINT32_MAX)
        return token_error(tree, token, "there is no such parameter: they are $1, $2 and so on");
    *node = (struct node){.kind = NODE_PARAMETER, .number = number};
    node->text = number <= tree->parameter_count ? tree->parameters[number - 1] : NULL;
    return NULL;
}

static struct sonde_error *parse_constant(struct token_reader *reader, struct node *node)
{
    if (reader->at->kind != TOKEN_STRING) {
        struct number number;
        TRY(literal_number(reader->tree, reader->at++, &number));
        *node = (struct node){.kind = number.is_real ? NODE_REAL : NODE_INTEGER,
                              .number = number.integer.bits,
                              .real = number.real};
        return NULL;
    }
    SCOPED_BUFFER bytes = {0};
    while (reader->at->kind == TOKEN_STRING)
        TRY(literal_text(reader->tree, reader->at++, &bytes));
    *node = (struct node){.kind = NODE_STRING, .text = keep(reader, &bytes), .number = bytes.size};
    return NULL;
}

static struct sonde_error *parse_primary(struct token_reader *reader, const struct node **out)
{
    const struct token *first = reader->at;
    node_list children SCOPED_FREE = {0};
    struct node node = {0};
    if (tokens_see(reader, "sizeof") || tokens_see(reader, "offsetof") ||
        tokens_see(reader, "__builtin_offsetof"))
        return parse_measure(reader, out);
    switch (first->kind) {
    case TOKEN_NUMBER:
    case TOKEN_CHARACTER:
    case TOKEN_STRING:
        TRY(parse_constant(reader, &node));
        break;
    case TOKEN_PARAMETER:
        TRY(parse_parameter(reader, &node));
        break;
    case TOKEN_NAME:
        TRY(parse_name(reader, &node, &children));
        break;
    case TOKEN_VARIABLE:
        node = (struct node){.kind = NODE_VARIABLE, .text = spelling(reader, reader->at++)};
        break;
    case TOKEN_MAP:
        node = (struct node){.kind = NODE_MAP, .text = spelling(reader, reader->at++)};
        if (tokens_accept(reader, "["))
            TRY(parse_list(reader, "]", &children));
        break;
    default:
        if (!tokens_accept(reader, "("))
            return tokens_expected(reader, "a value");
        TRY(parse_list(reader, ")", &children));
        if (children.count == 1 && !token_is(reader->at - 2, ",")) {
            *out = children.items[0];
            return NULL;
        }
        node.kind = NODE_TUPLE;
    }
    node.children = children.items;
    node.count = (uint32_t)children.count;
    return script_add_node(reader, first, node, out);
}

struct sonde_error *script_check_target(const struct token_reader *reader, const struct token *sign,
                                        const struct node *target)
{
    if (target->kind == NODE_VARIABLE || target->kind == NODE_MAP)
        return NULL;
    struct sonde_error *error =
        script_error(reader->tree, target->span, "'%.*s' can change only a $variable or a @map",
                     (int)sign->length, sign->text);
    return target->kind == NODE_NAME && target->span.length == strlen(target->text)
               ? error_hint(error, "Did you mean: $%s, @%s?", target->text, target->text)
               : error;
}

static bool is_step(const struct token *token)
{
    return token_is(token, "++") || token_is(token, "--");
}

static enum operation operation_of_step(const struct token *sign)
{
    return token_is(sign, "++") ? OPERATION_ADD : OPERATION_SUBTRACT;
}

static struct sonde_error *parse_member_name(struct token_reader *reader, struct node *node)
{
    const struct token *name = reader->at;
    node->text = spelling(reader, name);
    bool is_index = name->kind == TOKEN_NUMBER && !node->text[strspn(node->text, "0123456789")];
    if (!name->identifier && (!is_index || node->is_arrow))
        return tokens_expected(reader, "the name of a member");
    SCOPED_BUFFER qualified = {0};
    if (is_index) {
        reader->at++;
    } else {
        script_take_name(reader, &qualified);
        node->text = keep(reader, &qualified);
    }
    return NULL;
}

static struct sonde_error *parse_postfix(struct token_reader *reader, const struct node **out)
{
    const struct token *first = reader->at;
    TRY(parse_primary(reader, out));
    for (;;) {
        const struct token *sign = reader->at;
        const struct node *children[2] = {*out};
        struct node node = {.children = children, .count = 1};
        if (tokens_accept(reader, ".") || tokens_accept(reader, "->")) {
            node.kind = NODE_MEMBER;
            node.is_arrow = token_is(sign, "->");
            TRY(parse_member_name(reader, &node));
            if (tokens_accept(reader, "(")) {
                node.kind = NODE_METHOD;
                if (!tokens_see(reader, ")"))
                    TRY(script_parse_expression(reader, &children[node.count++]));
                TRY(tokens_expect(reader, ")"));
            }
        } else if (tokens_accept(reader, "[")) {
            node.kind = NODE_INDEX;
            TRY(script_parse_expression(reader, &children[node.count++]));
            TRY(tokens_expect(reader, "]"));
        } else if (is_step(sign)) {
            TRY(script_check_target(reader, reader->at++, *out));
            node.kind = NODE_STEP;
            node.operation = operation_of_step(sign);
            node.is_postfix = true;
        } else {
            return NULL;
        }
        TRY(script_add_node(reader, first, node, out));
    }
}

static struct sonde_error *parse_unary(struct token_reader *reader, const struct node **out)
{
    static const char signs[] = "-!~*&";
    static const enum operation operations[] = {OPERATION_NEGATE, OPERATION_NOT,
                                                OPERATION_COMPLEMENT, OPERATION_DEREFERENCE,
                                                OPERATION_ADDRESS};
    TOKENS_DESCEND(reader);
    if (tokens_accept(reader, "+"))
        return parse_unary(reader, out);
    const struct token *first = reader->at;
    const char *sign = first->length == 1 ? strchr(signs, first->text[0]) : NULL;
    const struct node *operand;
    struct node node = {.children = &operand, .count = 1};
    if (sign || is_step(first)) {
        node.kind = sign ? NODE_UNARY : NODE_STEP;
        node.operation = sign ? operations[sign - signs] : operation_of_step(first);
        reader->at++;
    } else if (tokens_see(reader, "(") && script_sees_cast(reader)) {
        node.kind = NODE_CAST;
        reader->at++;
        TRY(script_parse_type(reader, &node.type));
        TRY(tokens_expect(reader, ")"));
    } else {
        return parse_postfix(reader, out);
    }
    TRY(parse_unary(reader, &operand));
    if (node.kind == NODE_STEP)
        TRY(script_check_target(reader, first, operand));
    return script_add_node(reader, first, node, out);
}

static struct sonde_error *parse_binary(struct token_reader *reader, unsigned above,
                                        const struct node **out)
{
    const struct token *first = reader->at;
    TRY(parse_unary(reader, out));
    for (;;) {
        const struct node *children[2] = {*out};
        struct node node = {.kind = NODE_BINARY, .children = children, .count = 2};
        unsigned precedence = token_precedence(reader->at, &node.operation);
        if (precedence <= above || (tokens_see(reader, "/") && (token_is(reader->at + 1, "{") ||
                                                                reader->at[1].kind == TOKEN_END)))
            return NULL;
        reader->at++;
        TRY(parse_binary(reader, precedence, &children[1]));
        TRY(script_add_node(reader, first, node, out));
    }
}

struct sonde_error *script_parse_expression(struct token_reader *reader, const struct node **out)
{
    const struct token *first = reader->at;
    TRY(parse_binary(reader, 0, out));
    if (!tokens_accept(reader, "?"))
        return NULL;
    TOKENS_DESCEND(reader);
    const struct node *yes, *no;
    TRY(script_parse_expression(reader, &yes));
    TRY(tokens_expect(reader, ":"));
    TRY(script_parse_expression(reader, &no));
    return script_add_node(reader, first,
                           (struct node){.kind = NODE_CONDITIONAL, CHILDREN(*out, yes, no)}, out);
}
