#include "script/syntax/lexer.h"

#include "base/source_text.h"
#include "base/text.h"

enum {
    LONGEST_NAME = 255
};

static bool is_decimal(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static const char *after_name(const char *at)
{
    while (is_letter(*at) || is_decimal(*at))
        at++;
    return at;
}

/*
 * A number takes in every letter, so that 5ms and 12abc are each one token. It takes a dot only
 * before a digit, which leaves 0..9 a range, and not after another dot, as in $tuple.0.1.
 */
static const char *after_number(const char *start, bool follows_dot)
{
    const char *at = after_name(start);
    if (start[0] == '0' && (start[1] | 0x20) == 'x')
        return at;
    if (at[0] == '.' && is_decimal(at[1]) && !follows_dot)
        at = after_name(at + 1);
    if ((at[-1] | 0x20) == 'e' && (at[0] == '+' || at[0] == '-') && is_decimal(at[1]))
        at = after_name(at + 1);
    return at;
}

static enum token_kind scan_quoted(struct lexer *lexer)
{
    const char *at = lexer->at;
    char quote = *at++;
    while (*at && *at != quote && *at != '\n') {
        size_t splice = splice_length(at);
        lexer->line += splice != 0;
        at += splice ? splice : at[0] == '\\' && at[1] ? 2 : 1;
    }
    lexer->at = at + (*at == quote);
    return *at != quote ? TOKEN_STRAY : quote == '"' ? TOKEN_STRING : TOKEN_CHARACTER;
}

static size_t punctuation_length(const char *at)
{
    char first = at[0];
    if (first == '.')
        return at[1] != '.' ? 1 : at[2] != '.' ? 2 : 3;
    if ((first == '<' || first == '>') && at[1] == first && at[2] == '=')
        return 3;
    if ((at[1] == first && strchr("+-<>&|:#", first)) || (first == '-' && at[1] == '>') ||
        (at[1] == '=' && strchr("+-*/%<>=!&|^", first)))
        return 2;
    return strchr("()[]{},;*=+-/%<>!&|^~?:#", first) != NULL;
}

static enum token_kind scan(struct lexer *lexer)
{
    const char *at = lexer->at;
    if (is_letter(*at)) {
        lexer->at = after_name(at);
        return TOKEN_NAME;
    }
    if (is_decimal(*at)) {
        lexer->at = after_number(at, at > lexer->start && at[-1] == '.');
        return TOKEN_NUMBER;
    }
    if (*at == '"' || *at == '\'')
        return scan_quoted(lexer);
    if (*at == '@') {
        lexer->at = is_letter(at[1]) ? after_name(at + 1) : at + 1;
        return TOKEN_MAP;
    }
    if (*at == '$' && is_letter(at[1])) {
        lexer->at = after_name(at + 1);
        return TOKEN_VARIABLE;
    }
    if (*at == '$' && (is_decimal(at[1]) || at[1] == '#')) {
        lexer->at += at[1] == '#' ? 2 : 1 + strspn(at + 1, "0123456789");
        return TOKEN_PARAMETER;
    }
    size_t length = punctuation_length(at);
    if (length) {
        lexer->at += length;
        return TOKEN_PUNCTUATION;
    }
    length = utf8_decode(at, strnlen(at, 4), &(uint32_t){0});
    lexer->at += MAX(length, 1);
    return TOKEN_STRAY;
}

/* The token from `start` to where the lexer is. */
static struct token token_from(const struct lexer *lexer, const char *start, enum token_kind kind)
{
    uint32_t length = (uint32_t)(lexer->at - start);
    struct span own = {(uint32_t)(start - lexer->start), length};
    return (struct token){.kind = kind,
                          .text = start,
                          .length = length,
                          .line = lexer->line,
                          .header = lexer->header,
                          .span = lexer->header ? lexer->origin : own};
}

static struct sonde_error *skip_comment(struct lexer *lexer)
{
    const char *start = lexer->at;
    lexer->at += 2;
    const char *end = strstr(lexer->at, "*/");
    if (!end) {
        struct token opening = token_from(lexer, start, TOKEN_STRAY);
        return token_error(lexer->tree, &opening, "this comment is never closed");
    }
    for (const char *at = start; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        lexer->line++;
    lexer->at = end + 2;
    return NULL;
}

static struct sonde_error *skip_space(struct lexer *lexer, bool passes_lines)
{
    for (;;) {
        const char *at = lexer->at;
        if (*at == '\n') {
            if (!passes_lines)
                return NULL;
            lexer->is_in_line = false;
            lexer->line++;
            lexer->at++;
        } else if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            lexer->at++;
        } else if (splice_length(at)) {
            lexer->line++;
            lexer->at += splice_length(at);
        } else if (at[0] == '/' && at[1] == '/') {
            lexer->at = strchrnul(at, '\n');
        } else if (at[0] == '/' && at[1] == '*') {
            TRY(skip_comment(lexer));
        } else {
            return NULL;
        }
    }
}

static struct sonde_error *next(struct lexer *lexer, bool passes_lines, struct token *out)
{
    const char *before = lexer->at;
    TRY(skip_space(lexer, passes_lines));
    const char *start = lexer->at;
    if (!*start || *start == '\n') {
        /* A message about the end points just after the last token, not at an empty line. */
        struct token last = token_from(lexer, before, TOKEN_END);
        last.span.length = lexer->header ? last.span.length : 0;
        *out = token_end(&last, !passes_lines ? "the line" : lexer->header ? "it" : "the script");
        return NULL;
    }
    enum token_kind kind = scan(lexer);
    *out = token_from(lexer, start, kind);
    out->follows_space = start != before;
    out->starts_line = !lexer->is_in_line;
    lexer->is_in_line = true;
    if (kind != TOKEN_NAME || lexer->is_skipping)
        return NULL;
    if (out->length > LONGEST_NAME)
        return token_error(lexer->tree, out, "a name may be at most %d bytes long", LONGEST_NAME);
    out->identifier = identifier_of(lexer->tree, start, out->length);
    return NULL;
}

struct sonde_error *lexer_next(struct lexer *lexer, struct token *out)
{
    return next(lexer, true, out);
}

struct sonde_error *lexer_next_in_line(struct lexer *lexer, struct token *out)
{
    return next(lexer, false, out);
}
