/*
 * The top level of a script. It gathers the tokens of one clause, declaration or `config` at a
 * time, and hands them to the parser for that.
 */
#include "base/buffer.h"
#include "base/units.h"
#include "script/syntax/attach_point.h"
#include "script/syntax/c_declaration.h"
#include "script/syntax/parser.h"
#include "script/syntax/preprocessor.h"

#include <ctype.h>

enum {
    MAX_POINTS = 1 << 14,             /* of all clauses together */
    MAX_DECLARATION_TOKENS = 1 << 18, /* of one declaration */
};

struct script_parser {
    struct script_tree *tree;
    struct preprocessor preprocessor;
    token_list tokens; /* of the part that is being read */
    VECTOR(struct clause) clauses;
    VECTOR(struct script_setting) settings;
    size_t point_count;
};

static void script_parser_free(struct script_parser *parser)
{
    preprocessor_free(&parser->preprocessor);
    VECTOR_FREE(&parser->tokens);
    VECTOR_FREE(&parser->clauses);
    VECTOR_FREE(&parser->settings);
}

static struct sonde_error *peek(struct script_parser *parser, struct token *out)
{
    return expander_peek(&parser->preprocessor.expander, out);
}

/* Whether a token stands in the script's text just as it is. */
static bool is_literal(const struct token *token)
{
    return !token->header && !token->is_expanded;
}

/* Gathers tokens of the script's language, up to `last` outside all braces. */
static struct sonde_error *gather(struct script_parser *parser, const char *last,
                                  struct token_reader *out)
{
    struct expander *expander = &parser->preprocessor.expander;
    struct token token;
    int depth = 0;
    parser->tokens.count = 0;
    expander->is_in_clause = true;
    do {
        TRY(expander_next(expander, &token));
        if (parser->tokens.count > SCRIPT_MAX_SIZE)
            return token_error(parser->tree, &token, "this clause is too long");
        VECTOR_PUSH(&parser->tokens, token);
        depth += token_is(&token, "{") - token_is(&token, "}");
    } while (token.kind != TOKEN_END && (depth > 0 || !token_is(&token, last)));
    expander->is_in_clause = false;
    VECTOR_PUSH(&parser->tokens, token_end(&token, "the clause"));
    *out = tokens_read(parser->tree, parser->tokens.items);
    return NULL;
}

static struct sonde_error *parse_points(struct script_parser *parser, struct clause *clause)
{
    SCOPED_VECTOR(struct attach_point) points = {0};
    struct token next;
    TRY(peek(parser, &next));
    do {
        if (!is_literal(&next))
            return token_error(parser->tree, &next, "a probe cannot come from a macro or a header");
        if (++parser->point_count > MAX_POINTS)
            return token_error(parser->tree, &next, "a script may name at most %s probes",
                               units_count(MAX_POINTS).text);
        struct attach_point point;
        TRY(attach_point_parse(parser->tree, &next, &point));
        VECTOR_PUSH(&points, point);
        preprocessor_resume(&parser->preprocessor, point.span.start + point.span.length);
        TRY(peek(parser, &next));
        if (!token_is(&next, ","))
            break;
        TRY(expander_next(&parser->preprocessor.expander, &next));
        TRY(peek(parser, &next));
    } while (!token_is(&next, "{") && !token_is(&next, "/"));
    clause->points =
        pool_copy(&parser->tree->pool, points.items, points.count * sizeof *points.items);
    clause->point_count = (uint32_t)points.count;
    return NULL;
}

static struct sonde_error *parse_clause(struct script_parser *parser)
{
    struct clause clause = {0};
    struct token_reader reader;
    TRY(parse_points(parser, &clause));
    if (parser->clauses.count == SCRIPT_MAX_CLAUSES)
        return script_error(parser->tree, clause.points->span,
                            "a script may have at most %s clauses",
                            units_count(SCRIPT_MAX_CLAUSES).text);
    TRY(gather(parser, "}", &reader));
    if (tokens_accept(&reader, "/")) {
        TRY(script_parse_expression(&reader, &clause.predicate));
        if (!tokens_accept(&reader, "/"))
            return tokens_expected(&reader, "the '/' that ends the predicate");
    }
    if (!tokens_see(&reader, "{"))
        return tokens_expected(&reader, clause.predicate
                                            ? "a body in braces"
                                            : "a body in braces, a /predicate/ or ','");
    TRY(script_parse_block(&reader, &clause.body));
    VECTOR_PUSH(&parser->clauses, clause);
    return NULL;
}

static struct sonde_error *parse_setting(struct token_reader *reader, struct script_setting *out)
{
    static const char prefix[] = "bpftrace_";
    const struct token *name = reader->at;
    if (!name->identifier)
        return tokens_expected(reader, "the name of a setting");
    char *lower = pool_text(&reader->tree->pool, name->text, name->length);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    out->name = strncmp(lower, prefix, strlen(prefix)) == 0 ? lower + strlen(prefix) : lower;
    reader->at++;
    TRY(tokens_expect(reader, "="));
    TRY(script_parse_expression(reader, &out->value));
    out->span = span_join(name->span, out->value->span);
    enum node_kind kind = out->value->kind;
    if (kind != NODE_INTEGER && kind != NODE_STRING && kind != NODE_NAME)
        return script_error(reader->tree, out->value->span,
                            "expected an integer, a string or a word");
    return tokens_see(reader, "}") ? NULL : tokens_expect(reader, ";");
}

static struct sonde_error *parse_config(struct script_parser *parser)
{
    struct token_reader reader;
    TRY(gather(parser, "}", &reader));
    TRY(tokens_expect(&reader, "config"));
    TRY(tokens_expect(&reader, "="));
    TRY(tokens_expect(&reader, "{"));
    while (!tokens_accept(&reader, "}")) {
        struct script_setting setting;
        TRY(parse_setting(&reader, &setting));
        VECTOR_PUSH(&parser->settings, setting);
    }
    return NULL;
}

/* `let @name = hash(100);` chooses among the kernel's kinds of map, so it is checked and dropped.
 */
static struct sonde_error *parse_map_declaration(struct script_parser *parser)
{
    struct token_reader reader;
    const struct node *kind;
    TRY(gather(parser, ";", &reader));
    TRY(tokens_expect(&reader, "let"));
    if (reader.at->kind != TOKEN_MAP)
        return tokens_expected(&reader, "a @map, since this is outside the clauses");
    reader.at++;
    TRY(tokens_expect(&reader, "="));
    TRY(script_parse_expression(&reader, &kind));
    if (kind->kind != NODE_CALL)
        return script_error(parser->tree, kind->span, "expected a kind of map, such as hash(100)");
    return tokens_expect(&reader, ";");
}

/* The first character after a token of the script, other than space. */
static char character_after(const struct token *token)
{
    const char *end = token->text + token->length;
    return end[strspn(end, " \t\r\n")];
}

/* Whether a declaration of the script ends before `next`, although it has had no semicolon. */
static bool ends_declaration(const struct token *last, const struct token *next)
{
    if (next->header)
        return true;
    if (!is_literal(next) || !next->identifier || token_keyword(last) == C_TAG)
        return false;
    if (token_keyword(next) == C_TAG || token_keyword(next) == C_TYPEDEF)
        return token_keyword(last) == C_NONE;
    char after = character_after(next);
    const char *name = next->identifier->name;
    if (strcasecmp(name, "BEGIN") == 0 || strcasecmp(name, "END") == 0)
        return strchr("{/,", after) != NULL;
    if (token_is(next, "let") || token_is(next, "macro") || token_is(next, "fn") ||
        token_is(next, "import") || token_is(next, "config"))
        return after != ';' && after != '[';
    /* After an attribute, a name and a brace are those of a struct. */
    return after == ':' || (after == '{' && !token_is(last, ")"));
}

/* Whether a brace outside all brackets, after these tokens, opens the body of a function. */
static bool opens_function(const token_list *tokens)
{
    size_t at = tokens->count;
    if (!at || !token_is(&tokens->items[at - 1], ")"))
        return false;
    int depth = 0;
    do
        depth += token_bracket(&tokens->items[--at]);
    while (at && depth);
    return !at || token_keyword(&tokens->items[at - 1]) != C_ATTRIBUTE;
}

/* Gathers one declaration of C. For the definition of a function, it leaves no tokens. */
static struct sonde_error *gather_declaration(struct script_parser *parser, bool is_in_script)
{
    token_list *tokens = &parser->tokens;
    bool is_function = false;
    struct token token, next;
    tokens->count = 0;
    for (int depth = 0;;) {
        TRY(expander_next(&parser->preprocessor.expander, &token));
        if (token.kind == TOKEN_END && depth > 0)
            return token_error(parser->tree, tokens->items, "this declaration has an open bracket");
        if (token.kind == TOKEN_STRAY && is_in_script)
            return token_unexpected(parser->tree, &token, "a declaration");
        if (tokens->count == MAX_DECLARATION_TOKENS)
            return token_error(parser->tree, tokens->items, "this declaration is too long");
        is_function |= !depth && token_is(&token, "{") && opens_function(tokens);
        VECTOR_PUSH(tokens, token);
        depth += token_bracket(&token);
        if (depth > 0)
            continue;
        if (is_function || token.kind == TOKEN_END || token_is(&token, ";"))
            break;
        TRY(expander_peek_expanded(&parser->preprocessor.expander, &next));
        if (is_in_script ? ends_declaration(&token, &next) : !next.header)
            break;
    }
    tokens->count = is_function ? 0 : tokens->count;
    VECTOR_PUSH(tokens, token_end(&token, "the declaration"));
    return NULL;
}

static struct sonde_error *parse_declaration(struct script_parser *parser,
                                             const struct token *first)
{
    uint64_t pack = parser->preprocessor.pack;
    TRY(gather_declaration(parser, !first->header));
    struct sonde_error *error = declaration_parse(parser->tree, parser->tokens.items, pack);
    if (!first->header || !first->header->is_system)
        return error;
    /* One type that needs a real compiler must not make the whole header useless. */
    sonde_error_free(error);
    return NULL;
}

static bool starts_declaration(const struct script_parser *parser, const struct token *token)
{
    if (!is_literal(token) || token_is(token, ";"))
        return true;
    if (!token->identifier || token->text[token->length] == ':')
        return false;
    return token->identifier->keyword != C_NONE || token_is(token, "_Static_assert") ||
           script_find_type(parser->tree, token->identifier->name);
}

/* `depth` counts the brackets around it. */
static bool is_kernels(const struct script_tree *tree, const struct token *token, int depth)
{
    if (depth)
        return script_word_is_kernels(token->identifier->name);
    bool starts_word = token->text == tree->text || strchr(" \t\n,};", token->text[-1]);
    return starts_word && token->text[token->length] == ':' && attach_point_is_kernels(token);
}

/* Its declarations, which come first, may then use the kernel's types and headers. */
static bool is_about_kernel(struct script_tree *tree)
{
    struct lexer lexer = {.tree = tree, .start = tree->text, .at = tree->text};
    struct token token;
    for (int depth = 0;; depth += token_bracket(&token)) {
        struct sonde_error *error = lexer_next(&lexer, &token);
        bool has_ended = error || token.kind == TOKEN_END;
        sonde_error_free(error);
        if (has_ended || (token.identifier && is_kernels(tree, &token, depth)))
            return !has_ended;
    }
}

/* The first token of the next part. A macro is replaced, unless it is named like a provider. */
static struct sonde_error *peek_at_part(struct script_parser *parser, struct token *out)
{
    TRY(peek(parser, out));
    if (!out->identifier || !out->identifier->macro ||
        (is_literal(out) && strchr(":{/,", character_after(out))))
        return NULL;
    return expander_peek_expanded(&parser->preprocessor.expander, out);
}

static struct sonde_error *parse_parts(struct script_parser *parser)
{
    for (;;) {
        struct token next;
        TRY(peek_at_part(parser, &next));
        if (next.kind == TOKEN_END)
            return NULL;
        if (starts_declaration(parser, &next))
            TRY(parse_declaration(parser, &next));
        else if (token_is(&next, "config"))
            TRY(parse_config(parser));
        else if (token_is(&next, "let"))
            TRY(parse_map_declaration(parser));
        else if (token_is(&next, "macro") || token_is(&next, "fn") || token_is(&next, "import"))
            return token_error(parser->tree, &next, "'%s' is not supported yet: use %s",
                               next.identifier->name,
                               token_is(&next, "import") ? "#include for C's headers" : "#define");
        else
            TRY(parse_clause(parser));
    }
}

static struct sonde_error *take_text(const struct script_source *source, struct script_tree *tree)
{
    const char *text = source->size ? source->text : "";
    size_t size = source->size;
    if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) {
        text += 3;
        size -= 3;
    }
    char *copy = pool_text(&tree->pool, text, MIN(size, SCRIPT_MAX_SIZE));
    /* In a text with no line feed at all, carriage returns end the lines. */
    for (char *at = strchr(copy, '\n') ? NULL : strchr(copy, '\r'); at; at = strchr(at, '\r'))
        *at = '\n';
    tree->text = copy;
    SCOPED_FREE char *place = script_place(tree, (struct span){0});
    if (size >= 2 &&
        (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0 ||
         (size >= 4 && !text[0] != !text[1] && !text[0] == !text[2] && !text[1] == !text[3])))
        return error_new("%s: the script is in UTF-16; save it as UTF-8", place);
    if (size > SCRIPT_MAX_SIZE)
        return error_new("%s: the script is too large: the limit is %s", place,
                         units_bytes(SCRIPT_MAX_SIZE).text);
    if (strlen(tree->text) < size)
        return script_error(tree, (struct span){(uint32_t)strlen(tree->text), 1},
                            "this is a NUL byte, but a script must be text");
    return NULL;
}

static void take_parameters(const struct script_source *source, struct script_tree *tree)
{
    while (source->parameters && source->parameters[tree->parameter_count])
        tree->parameter_count++;
    const char **copies = pool_allocate(&tree->pool, (tree->parameter_count + 1) * sizeof *copies);
    for (uint32_t i = 0; i < tree->parameter_count; i++)
        copies[i] = pool_text(&tree->pool, source->parameters[i], strlen(source->parameters[i]));
    tree->parameters = copies;
}

struct sonde_error *script_parse(const struct script_source *source, struct script_tree *out)
{
    struct pool *pool = &out->pool;
    out->path = source->path ? pool_text(pool, source->path, strlen(source->path)) : NULL;
    identifiers_start(out);
    take_parameters(source, out);
    TRY(take_text(source, out));
    if (!source->reads_no_files && is_about_kernel(out))
        out->kernel_types = kernel_types_new(pool);

    SCOPED(script_parser_free) struct script_parser parser = {.tree = out};
    preprocessor_start(&parser.preprocessor, out, source);
    TRY(parse_parts(&parser));
    if (!parser.clauses.count)
        return script_error(out, (struct span){0},
                            "the script has no clause, such as BEGIN { print(\"hello\"); }");
    out->clause_count = (uint32_t)parser.clauses.count;
    out->clauses = pool_copy(pool, parser.clauses.items, out->clause_count * sizeof *out->clauses);
    out->setting_count = (uint32_t)parser.settings.count;
    out->settings =
        pool_copy(pool, parser.settings.items, out->setting_count * sizeof *out->settings);
    return NULL;
}
