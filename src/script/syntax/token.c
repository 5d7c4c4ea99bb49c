#include "script/syntax/token.h"

#include "base/source_text.h"
#include "base/text.h"

enum {
    LONGEST_QUOTED = 40 /* bytes of a token that a message repeats */
};

struct token token_end(const struct token *last, const char *of_what)
{
    struct token end = {.text = of_what, .line = last->line, .header = last->header};
    end.span = last->header ? last->span : (struct span){last->span.start + last->span.length, 0};
    return end;
}

struct span span_join(struct span first, struct span last)
{
    uint32_t end = MAX(first.start + first.length, last.start + last.length);
    return (struct span){first.start, end - first.start};
}

struct sonde_error *token_error(const struct script_tree *tree, const struct token *token,
                                const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *message = text_vformat(format, arguments);
    va_end(arguments);
    if (!token->header)
        return script_error(tree, token->span, "%s", message);
    SCOPED_FREE char *placed = text_format("%s:%u: %s", token->header->path, token->line, message);
    if (token->span.length)
        return script_error(tree, token->span, "in %s", placed);
    /* A header of --include has no line in the script. */
    SCOPED_BUFFER safe = {0};
    text_append_safe(&safe, placed);
    return error_new("%s", buffer_string(&safe));
}

static struct sonde_error *stray_error(const struct script_tree *tree, const struct token *token)
{
    uint32_t code;
    if (!utf8_decode(token->text, token->length, &code))
        return token_error(tree, token, "this is not UTF-8");
    if (code == '"' || code == '\'')
        return token_error(tree, token, "this quote is not closed on its line");
    if (code == '$')
        return token_error(tree, token, "expected a variable's name or a number after '$'");
    if (name_of_stray(code))
        return token_error(tree, token, "this is %s", name_of_stray(code));
    return token_error(tree, token, "the character '%.*s' has no meaning outside a string",
                       (int)token->length, token->text);
}

struct sonde_error *token_unexpected(const struct script_tree *tree, const struct token *token,
                                     const char *what)
{
    if (token->kind == TOKEN_STRAY)
        return stray_error(tree, token);
    if (token->kind == TOKEN_END)
        return token_error(tree, token, "expected %s before the end of %s", what, token->text);
    bool is_long = token->length > LONGEST_QUOTED;
    struct sonde_error *error =
        token_error(tree, token, "expected %s, not '%.*s%s'%s", what,
                    is_long ? LONGEST_QUOTED : (int)token->length, token->text,
                    is_long ? "..." : "", token->is_expanded ? ", which this macro gives" : "");
    return token_is(token, "#") ? error_hint(error, "A comment starts with //.") : error;
}

struct sonde_error *token_too_deep(const struct script_tree *tree, const struct token *token)
{
    return token_error(tree, token, "this is nested too deeply: the limit is %d levels",
                       SCRIPT_MAX_DEPTH);
}

struct sonde_error *tokens_expect(struct token_reader *reader, const char *text)
{
    if (tokens_accept(reader, text))
        return NULL;
    SCOPED_FREE char *quoted = text_format("'%s'", text);
    return tokens_expected(reader, quoted);
}

int token_bracket(const struct token *token)
{
    if (token->kind != TOKEN_PUNCTUATION)
        return 0;
    char c = token->text[0];
    return (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
}

struct sonde_error *tokens_skip_brackets(struct token_reader *reader)
{
    const struct token *open = reader->at++;
    for (int depth = 1; depth; depth += token_bracket(reader->at++))
        if (reader->at->kind == TOKEN_END)
            return token_error(reader->tree, open, "this '%c' is never closed", open->text[0]);
    return NULL;
}

unsigned token_precedence(const struct token *token, enum operation *out)
{
    for (const struct binary_operator *each = binary_operators;
         token->kind == TOKEN_PUNCTUATION && each->sign; each++) {
        if (token_is(token, each->sign)) {
            *out = each->operation;
            return (unsigned)each->precedence;
        }
    }
    return 0;
}
