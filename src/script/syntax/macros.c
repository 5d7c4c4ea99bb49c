#include "script/syntax/macros.h"

#include "base/buffer.h"
#include "base/units.h"
#include "script/syntax/lexer.h"

enum {
    MAX_PARAMETERS = 127,
    MAX_WORK = 1 << 20,
    BYTES_PER_WORK = 16, /* a long token counts as several */
};

/* The use of a macro. Argument N is the tokens from starts[N] up to starts[N + 1]. */
struct use {
    struct token name;
    const struct macro *macro;
    token_list tokens;
    VECTOR(size_t) starts;
};

static void use_free(struct use *use)
{
    VECTOR_FREE(&use->tokens);
    VECTOR_FREE(&use->starts);
}

static struct sonde_error *parse_parameters(struct token_reader *reader, struct macro *macro,
                                            const struct identifier *names[MAX_PARAMETERS])
{
    if (tokens_accept(reader, ")"))
        return NULL;
    do {
        if (macro->parameter_count == MAX_PARAMETERS)
            return token_error(reader->tree, reader->at, "a macro may have at most %d parameters",
                               MAX_PARAMETERS);
        if (tokens_see(reader, "..."))
            names[macro->parameter_count++] = identifier_of(reader->tree, "__VA_ARGS__", 11);
        else if (reader->at->identifier)
            names[macro->parameter_count++] = reader->at++->identifier;
        else
            return tokens_expected(reader, "the name of a parameter");
        macro->is_variadic = tokens_accept(reader, "...");
    } while (!macro->is_variadic && tokens_accept(reader, ","));
    return tokens_expect(reader, ")");
}

struct sonde_error *macro_define(struct script_tree *tree, const struct token *line)
{
    if (!line->identifier)
        return token_unexpected(tree, line, "the name of a macro");
    struct token_reader reader = tokens_read(tree, line + 1);
    struct macro *macro = POOL_NEW(&tree->pool, struct macro);
    const struct identifier *names[MAX_PARAMETERS];
    macro->is_from_header = line->header != NULL;
    macro->is_function = !reader.at->follows_space && tokens_accept(&reader, "(");
    if (macro->is_function)
        TRY(parse_parameters(&reader, macro, names));

    const struct token *body = reader.at;
    while (body[macro->length].kind != TOKEN_END)
        macro->length++;
    uint8_t *parameter_at = pool_allocate(&tree->pool, macro->length + 1);
    for (uint32_t i = 0; i < macro->length; i++) {
        if (token_is(&body[i], "##") && (i == 0 || i + 1 == macro->length))
            return token_error(tree, &body[i], "'##' needs something on both sides");
        for (uint32_t j = 0; j < macro->parameter_count; j++)
            if (body[i].identifier == names[j])
                parameter_at[i] = (uint8_t)(j + 1);
    }
    macro->parameter_at = parameter_at;
    macro->body = pool_copy(&tree->pool, body, macro->length * sizeof *body);
    line->identifier->macro = macro;
    return NULL;
}

/*
 * The next token, as it is. Among those pending, a TOKEN_END with an identifier marks the end of
 * that macro's expansion, and one without ends what expander_expand was given.
 */
static struct sonde_error *take(struct expander *expander, struct token *out)
{
    for (;;) {
        if (!expander->pending.count)
            return expander->read(expander, out);
        *out = expander->pending.items[--expander->pending.count];
        if (out->kind != TOKEN_END || !out->identifier)
            break;
        out->identifier->macro->is_active = false;
    }
    out->is_final |= out->identifier && out->identifier->macro && out->identifier->macro->is_active;
    return NULL;
}

struct sonde_error *expander_peek(struct expander *expander, struct token *out)
{
    TRY(take(expander, out));
    VECTOR_PUSH(&expander->pending, *out);
    return NULL;
}

/* Appends a token, and counts the work: a few short macros can stand for billions of tokens. */
static struct sonde_error *append(struct expander *expander, const struct use *use,
                                  token_list *list, const struct token *token)
{
    expander->work += 1 + token->length / BYTES_PER_WORK;
    if (expander->work > MAX_WORK)
        return token_error(expander->tree, &use->name,
                           "the macros expand to too much: the limit is %s tokens in all",
                           units_count(MAX_WORK).text);
    VECTOR_PUSH(list, *token);
    return NULL;
}

static struct sonde_error *take_arguments(struct expander *expander, struct use *use)
{
    const struct macro *macro = use->macro;
    const char *name = use->name.identifier->name;
    struct token token;
    TRY(take(expander, &token));
    VECTOR_PUSH(&use->starts, 0);
    for (int depth = 0;;) {
        TRY(take(expander, &token));
        if (token.kind == TOKEN_END)
            return token_error(expander->tree, &use->name,
                               "the arguments of the macro %s have no closing ')'", name);
        depth += token_is(&token, "(") - token_is(&token, ")");
        if (depth < 0)
            break;
        bool takes_the_rest = macro->is_variadic && use->starts.count == macro->parameter_count;
        if (!depth && token_is(&token, ",") && !takes_the_rest)
            VECTOR_PUSH(&use->starts, use->tokens.count);
        else
            TRY(append(expander, use, &use->tokens, &token));
    }
    use->name.span = span_join(use->name.span, token.span);
    if (macro->is_variadic && use->starts.count + 1 == macro->parameter_count)
        VECTOR_PUSH(&use->starts, use->tokens.count);
    size_t given = use->starts.count;
    given -= given == 1 && !use->tokens.count && !macro->parameter_count;
    if (given != macro->parameter_count)
        return token_error(expander->tree, &use->name, "the macro %s takes %u argument%s, not %zu",
                           name, macro->parameter_count, plural(macro->parameter_count), given);
    VECTOR_PUSH(&use->starts, use->tokens.count);
    return NULL;
}

static struct token stringify(struct script_tree *tree, const struct token *tokens, size_t count)
{
    SCOPED_BUFFER text = {0};
    buffer_byte(&text, '"');
    for (size_t i = 0; i < count; i++) {
        if (i && tokens[i].follows_space)
            buffer_byte(&text, ' ');
        for (const char *at = tokens[i].text; at < tokens[i].text + tokens[i].length; at++) {
            if (*at == '"' || *at == '\\')
                buffer_byte(&text, '\\');
            buffer_byte(&text, (uint8_t)*at);
        }
    }
    buffer_byte(&text, '"');
    return (struct token){.kind = TOKEN_STRING,
                          .text = pool_text(&tree->pool, buffer_string(&text), text.size),
                          .length = (uint32_t)text.size};
}

/* Makes one token of the last in the list and `right`. */
static struct sonde_error *paste(struct expander *expander, const struct use *use, token_list *list,
                                 const struct token *right)
{
    struct token left = list->items[--list->count], joined;
    const char *text = pool_format(&expander->tree->pool, "%.*s%.*s", (int)left.length, left.text,
                                   (int)right->length, right->text);
    struct lexer lexer = {.tree = expander->tree, .start = text, .at = text};
    struct sonde_error *error = lexer_next(&lexer, &joined);
    bool is_one_token = !error && joined.length == left.length + right->length;
    sonde_error_free(error);
    if (!is_one_token)
        return token_error(expander->tree, &use->name, "'##' makes '%.40s', which is not one token",
                           text);
    joined.follows_space = left.follows_space;
    return append(expander, use, list, &joined);
}

/* Appends what the body's token at `*index` stands for, and passes the operand of a #. */
static struct sonde_error *substitute_one(struct expander *expander, const struct use *use,
                                          uint32_t *index, token_list *out)
{
    const struct macro *macro = use->macro;
    uint32_t i = *index;
    bool is_quoted = token_is(&macro->body[i], "#") && macro->parameter_at[i + 1];
    *index += is_quoted;
    unsigned parameter = macro->parameter_at[*index];
    if (!parameter)
        return append(expander, use, out, &macro->body[i]);

    const struct token *tokens = use->tokens.items + use->starts.items[parameter - 1];
    size_t count = use->starts.items[parameter] - use->starts.items[parameter - 1];
    expander->work += count + 1;
    if (is_quoted) {
        struct token string = stringify(expander->tree, tokens, count);
        return append(expander, use, out, &string);
    }
    token_list expanded SCOPED_FREE = {0};
    if (!(i && token_is(&macro->body[i - 1], "##")) &&
        !(i + 1 < macro->length && token_is(&macro->body[i + 1], "##"))) {
        TRY(expander_expand(expander, tokens, count, &expanded));
        tokens = expanded.items;
        count = expanded.count;
    }
    for (size_t j = 0; j < count; j++)
        TRY(append(expander, use, out, &tokens[j]));
    if (count)
        out->items[out->count - count].follows_space = macro->body[i].follows_space;
    return NULL;
}

static struct sonde_error *substitute(struct expander *expander, const struct use *use,
                                      token_list *out)
{
    const struct macro *macro = use->macro;
    token_list piece SCOPED_FREE = {0};
    bool has_left = false; /* the operand before a ## was not empty */
    for (uint32_t i = 0; i < macro->length; i++) {
        bool pastes = token_is(&macro->body[i], "##") && i + 1 < macro->length;
        i += pastes;
        bool is_rest = macro->is_variadic && macro->parameter_at[i] == macro->parameter_count;
        piece.count = 0;
        TRY(substitute_one(expander, use, &i, &piece));
        pastes &= has_left;
        /* GNU C drops the comma of `, ## __VA_ARGS__` when there are no such arguments. */
        if (pastes && is_rest && token_is(VECTOR_LAST(out), ",")) {
            out->count -= !piece.count;
            pastes = false;
        }
        if (pastes && piece.count)
            TRY(paste(expander, use, out, &piece.items[0]));
        for (size_t j = pastes; j < piece.count; j++)
            VECTOR_PUSH(out, piece.items[j]);
        has_left = pastes || piece.count;
        if (expander->work > MAX_WORK)
            return append(expander, use, out, &use->name);
    }
    return NULL;
}

/* Makes the expansion of a macro the next tokens to be read. */
static struct sonde_error *replace(struct expander *expander, const struct token *name,
                                   const struct macro *macro)
{
    SCOPED(use_free) struct use use = {.name = *name, .macro = macro};
    token_list result SCOPED_FREE = {0};
    if (macro->is_function)
        TRY(take_arguments(expander, &use));
    TRY(substitute(expander, &use, &result));
    /* A directive among the arguments may have removed the macro. */
    if (name->identifier->macro) {
        struct token end = {.identifier = name->identifier};
        TRY(append(expander, &use, &expander->pending, &end));
        name->identifier->macro->is_active = true;
    }
    for (size_t i = result.count; i--;) {
        struct token *token = &result.items[i];
        token->span = use.name.span;
        token->header = name->header;
        token->line = name->line;
        token->is_expanded = true;
        token->follows_space = i ? token->follows_space : name->follows_space;
        VECTOR_PUSH(&expander->pending, *token);
    }
    return NULL;
}

/* Whether the macro of this name is to be left alone in a clause, where it would change a word. */
static bool is_shadowed(const struct expander *expander, const struct identifier *identifier)
{
    const struct macro *macro = identifier->macro;
    if (!expander->is_in_clause)
        return false;
    /* st_mtime stands for st_mtim.tv_sec, but args.errno is no use of <errno.h>. */
    if (expander->follows_dot && macro->is_from_header)
        return macro->is_function || !macro->length || !macro->body[0].identifier;
    return identifier->word == WORD_RESERVED ||
           (identifier->word == WORD_FUNCTION && macro->is_from_header);
}

/* Replaces `defined NAME` or `defined(NAME)`, whose first word is `token`, with 1 or 0. */
static struct sonde_error *apply_defined(struct expander *expander, struct token *token)
{
    struct token name, closing;
    TRY(take(expander, &name));
    bool has_parentheses = token_is(&name, "(");
    if (has_parentheses)
        TRY(take(expander, &name));
    if (!name.identifier)
        return token_unexpected(expander->tree, &name, "the name of a macro");
    if (has_parentheses) {
        TRY(take(expander, &closing));
        if (!token_is(&closing, ")"))
            return token_unexpected(expander->tree, &closing, "')'");
    }
    token->kind = TOKEN_NUMBER;
    token->text = name.identifier->macro ? "1" : "0";
    token->length = 1;
    token->identifier = NULL;
    return NULL;
}

struct sonde_error *expander_next(struct expander *expander, struct token *out)
{
    for (;;) {
        TRY(take(expander, out));
        if (expander->is_in_condition && token_is(out, "defined"))
            return apply_defined(expander, out);
        const struct macro *macro =
            out->identifier && !out->is_final ? out->identifier->macro : NULL;
        if (!macro || is_shadowed(expander, out->identifier))
            break;
        /* After `#define count 3`, count() is still the function. */
        if (macro->is_function ||
            (expander->is_in_clause && out->identifier->word == WORD_FUNCTION)) {
            struct token next;
            TRY(expander_peek(expander, &next));
            if (token_is(&next, "(") != macro->is_function)
                break;
        }
        TRY(replace(expander, out, macro));
    }
    expander->follows_dot = token_is(out, ".") || token_is(out, "->");
    return NULL;
}

struct sonde_error *expander_peek_expanded(struct expander *expander, struct token *out)
{
    TRY(expander_next(expander, out));
    VECTOR_PUSH(&expander->pending, *out);
    return NULL;
}

struct sonde_error *expander_expand(struct expander *expander, const struct token *tokens,
                                    size_t count, token_list *out)
{
    if (!count)
        return NULL;
    if (expander->depth == SCRIPT_MAX_DEPTH)
        return token_too_deep(expander->tree, tokens);
    expander->depth++;
    VECTOR_PUSH(&expander->pending, token_end(&tokens[count - 1], "the line"));
    while (count)
        VECTOR_PUSH(&expander->pending, tokens[--count]);
    bool followed_dot = expander->follows_dot;
    expander->follows_dot = false;
    for (;;) {
        struct token token;
        TRY(expander_next(expander, &token));
        if (token.kind == TOKEN_END)
            break;
        VECTOR_PUSH(out, token);
    }
    expander->follows_dot = followed_dot;
    expander->depth--;
    return NULL;
}
