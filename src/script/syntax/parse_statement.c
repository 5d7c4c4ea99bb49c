/* Statements and blocks. */
#include "script/syntax/parser.h"

static struct sonde_error *parse_if(struct token_reader *reader, const struct node **out);

/* What follows `else`. Another `if` becomes a block that holds only that. */
static struct sonde_error *parse_else(struct token_reader *reader, const struct node **out)
{
    const struct token *first = reader->at;
    if (!tokens_see(reader, "if"))
        return script_parse_block(reader, out);
    const struct node *inner;
    TRY(parse_if(reader, &inner));
    return script_add_node(reader, first, (struct node){.kind = NODE_BLOCK, CHILDREN(inner)}, out);
}

/* The value after `if`, `while` or `unroll`, whose parentheses are optional, and the block. */
static struct sonde_error *parse_controlled(struct token_reader *reader,
                                            const struct node *children[2])
{
    reader->at++;
    TRY(script_parse_expression(reader, &children[0]));
    return script_parse_block(reader, &children[1]);
}

static struct sonde_error *parse_if(struct token_reader *reader, const struct node **out)
{
    TOKENS_DESCEND(reader);
    const struct token *first = reader->at;
    const struct node *children[3];
    struct node node = {.kind = NODE_IF, .children = children, .count = 2};
    TRY(parse_controlled(reader, children));
    if (tokens_accept(reader, "else"))
        TRY(parse_else(reader, &children[node.count++]));
    return script_add_node(reader, first, node, out);
}

static struct sonde_error *parse_loop(struct token_reader *reader, enum node_kind kind,
                                      const struct node **out)
{
    const struct token *first = reader->at;
    const struct node *children[2];
    TRY(parse_controlled(reader, children));
    return script_add_node(reader, first,
                           (struct node){.kind = kind, .children = children, .count = 2}, out);
}

static struct sonde_error *parse_variable(struct token_reader *reader, const char **out)
{
    if (reader->at->kind != TOKEN_VARIABLE)
        return tokens_expected(reader, "a variable, such as $i");
    *out = pool_text(&reader->tree->pool, reader->at->text, reader->at->length);
    reader->at++;
    return NULL;
}

static struct sonde_error *parse_for(struct token_reader *reader, const struct node **out)
{
    const struct token *first = reader->at++;
    const struct node *children[3];
    struct node node = {.kind = NODE_FOR_MAP, .children = children};
    bool has_parentheses = tokens_accept(reader, "(");
    TRY(parse_variable(reader, &node.text));
    TRY(error_hint(tokens_expect(reader, ":"),
                   "The loops are for ($i : 0..10), for ($pair : @map) and while (CONDITION)."));
    TRY(script_parse_expression(reader, &children[node.count++]));
    if (tokens_accept(reader, "..")) {
        node.kind = NODE_FOR_RANGE;
        TRY(script_parse_expression(reader, &children[node.count++]));
    } else if (children[0]->kind != NODE_MAP || children[0]->count) {
        return script_error(reader->tree, children[0]->span,
                            "expected a whole @map, or a range such as 0..10");
    }
    if (has_parentheses)
        TRY(tokens_expect(reader, ")"));
    TRY(script_parse_block(reader, &children[node.count++]));
    return script_add_node(reader, first, node, out);
}

static struct sonde_error *parse_let(struct token_reader *reader, const struct node **out)
{
    const struct token *first = reader->at++;
    const struct node *value = NULL;
    struct node node = {.kind = NODE_LET, .children = &value};
    TRY(parse_variable(reader, &node.text));
    if (tokens_accept(reader, ":"))
        TRY(script_parse_type(reader, &node.type));
    if (tokens_accept(reader, "="))
        TRY(script_parse_expression(reader, &value));
    node.count = value != NULL;
    return script_add_node(reader, first, node, out);
}

/* Whether a token is one such as += or <<=. */
static bool is_compound_assignment(const struct token *token, enum operation *out)
{
    if (token->kind != TOKEN_PUNCTUATION || token->text[token->length - 1] != '=')
        return false;
    struct token sign = *token;
    sign.length--;
    return token_precedence(&sign, out) != 0;
}

/* A statement that does not end with a block. */
static struct sonde_error *parse_simple(struct token_reader *reader, const struct node **out)
{
    static const struct {
        const char *word;
        enum node_kind kind;
    } jumps[] = {{"break", NODE_BREAK}, {"continue", NODE_CONTINUE}, {"return", NODE_RETURN}};
    const struct token *first = reader->at;
    for (size_t i = 0; i < COUNT_OF(jumps); i++)
        if (tokens_accept(reader, jumps[i].word))
            return script_add_node(reader, first, (struct node){.kind = jumps[i].kind}, out);
    if (tokens_see(reader, "let"))
        return parse_let(reader, out);
    if (tokens_see(reader, "else"))
        return token_error(reader->tree, first, "this 'else' does not follow the block of an 'if'");

    TRY(script_parse_expression(reader, out));
    const struct node *children[2] = {*out};
    struct node node = {.kind = NODE_ASSIGN, .children = children, .count = 2};
    node.is_compound = is_compound_assignment(reader->at, &node.operation);
    if (!node.is_compound && !tokens_see(reader, "="))
        return NULL;
    TRY(script_check_target(reader, reader->at++, *out));
    TRY(script_parse_expression(reader, &children[1]));
    return script_add_node(reader, first, node, out);
}

static struct sonde_error *parse_statement(struct token_reader *reader, const struct node **out)
{
    if (tokens_see(reader, "{"))
        return script_parse_block(reader, out);
    if (tokens_see(reader, "if"))
        return parse_if(reader, out);
    if (tokens_see(reader, "for"))
        return parse_for(reader, out);
    if (tokens_see(reader, "while"))
        return parse_loop(reader, NODE_WHILE, out);
    if (tokens_see(reader, "unroll"))
        return parse_loop(reader, NODE_UNROLL, out);
    TRY(parse_simple(reader, out));
    const struct token *next = reader->at;
    if (tokens_accept(reader, ";") || tokens_see(reader, "}") || next->kind == TOKEN_END)
        return NULL;
    if (!next->starts_line || next->is_expanded || next->kind == TOKEN_STRAY || token_is(next, "#"))
        return tokens_expected(reader, "';' or '}'");
    struct token end = token_end(next - 1, "the line");
    return token_unexpected(reader->tree, &end, "';'");
}

struct sonde_error *script_parse_block(struct token_reader *reader, const struct node **out)
{
    TOKENS_DESCEND(reader);
    const struct token *first = reader->at;
    node_list statements SCOPED_FREE = {0};
    TRY(tokens_expect(reader, "{"));
    while (!tokens_accept(reader, "}")) {
        if (reader->at->kind == TOKEN_END)
            return token_error(reader->tree, first, "this '{' is never closed");
        if (tokens_accept(reader, ";"))
            continue;
        const struct node *statement;
        TRY(parse_statement(reader, &statement));
        VECTOR_PUSH(&statements, statement);
    }
    struct node node = {
        .kind = NODE_BLOCK, .children = statements.items, .count = (uint32_t)statements.count};
    return script_add_node(reader, first, node, out);
}
