/* The names of types in a clause, and how to tell them from expressions. */
#include "script/syntax/literal.h"
#include "script/syntax/parser.h"

/* What follows a name such as a::b::c. */
static const struct token *after_qualified_name(const struct token *at)
{
    while (token_is(at + 1, "::") && at[2].identifier)
        at += 2;
    return at + 1;
}

void script_take_name(struct token_reader *reader, struct buffer *out)
{
    for (const struct token *end = after_qualified_name(reader->at); reader->at < end; reader->at++)
        buffer_append(out, reader->at->text, reader->at->length);
}

/* Only these two, since the program may have a variable whose name is another one of C's. */
static bool is_qualifier(const struct token *token)
{
    return token_is(token, "const") || token_is(token, "volatile");
}

static void skip_qualifiers(struct token_reader *reader)
{
    while (is_qualifier(reader->at))
        reader->at++;
}

static struct sonde_error *parse_array_length(struct token_reader *reader, struct type_name *out)
{
    out->is_array = true;
    if (tokens_accept(reader, "]"))
        return NULL;
    struct number number = {0};
    if (reader->at->kind == TOKEN_NUMBER)
        TRY(literal_number(reader->tree, reader->at, &number));
    out->count = number.integer.bits;
    if (!out->count || out->count > UINT32_MAX)
        return tokens_expected(reader, "the length of the array, or ']'");
    reader->at++;
    return tokens_expect(reader, "]");
}

struct sonde_error *script_parse_type(struct token_reader *reader, struct type_name *out)
{
    const struct token *first = reader->at;
    SCOPED_BUFFER text = {0};
    skip_qualifiers(reader);
    if (token_keyword(reader->at) == C_BASIC) {
        for (; token_keyword(reader->at) == C_BASIC; skip_qualifiers(reader))
            buffer_format(&text, "%s%s", text.size ? " " : "", reader->at++->identifier->name);
    } else {
        if (token_keyword(reader->at) == C_TAG)
            buffer_format(&text, "%s ", reader->at++->identifier->name);
        if (!reader->at->identifier)
            return tokens_expected(reader, "the name of a type");
        script_take_name(reader, &text);
    }
    *out =
        (struct type_name){.text = pool_text(&reader->tree->pool, buffer_string(&text), text.size)};
    for (skip_qualifiers(reader); tokens_accept(reader, "*"); skip_qualifiers(reader))
        if (++out->stars > SCRIPT_MAX_STARS)
            return token_error(reader->tree, first, "a type may have at most %d stars",
                               SCRIPT_MAX_STARS);
    if (tokens_accept(reader, "["))
        TRY(parse_array_length(reader, out));
    out->span = span_join(first->span, reader->at[-1].span);
    return NULL;
}

bool script_is_type(const struct token_reader *reader, const struct token *at)
{
    if (token_keyword(at) == C_TAG || token_keyword(at) == C_BASIC || is_qualifier(at))
        return true;
    if (!at->identifier || at->identifier->word == WORD_RESERVED)
        return false;
    const struct token *name_end = after_qualified_name(at), *end = name_end;
    while (token_is(end, "*") || is_qualifier(end))
        end++;
    if (token_is(end, "[") && token_is(end + 1, "]"))
        return true;
    if (!token_is(end, ")") && !token_is(end, ",") && !token_is(end, "["))
        return false;
    return end > name_end ||
           (end == at + 1 && script_find_type(reader->tree, at->identifier->name));
}

/* Whether a token can start an operand, but cannot follow one. */
static bool only_starts_operand(const struct token *token)
{
    if (token->kind == TOKEN_PUNCTUATION)
        return token_is(token, "(") || token_is(token, "!") || token_is(token, "~");
    return token->kind != TOKEN_END && token->kind != TOKEN_STRAY;
}

/*
 * A name that only the program knows
 * may be a type or a variable. In `(name) - 1` it is taken for a variable, unless it ends in _t.
 */
bool script_sees_cast(const struct token_reader *reader)
{
    const struct token *name = reader->at + 1;
    if (!name->identifier || name->identifier->word == WORD_RESERVED ||
        name->identifier->is_enumerator)
        return false;
    const struct token *end = after_qualified_name(name);
    if (name->identifier->keyword != C_NONE || !token_is(end, ")"))
        return script_is_type(reader, name);
    if (only_starts_operand(end + 1))
        return true;
    const struct token *next = end + 1, *last = end - 1;
    bool may_be_prefix = token_is(next, "++") || token_is(next, "--") ||
                         (next->length == 1 && strchr("*&-+", next->text[0]));
    return may_be_prefix && (script_is_type(reader, name) ||
                             (last->length > 2 && !memcmp(last->text + last->length - 2, "_t", 2)));
}
