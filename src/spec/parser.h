/* What the parts of the parser share. */
#ifndef SPEC_PARSER_H
#define SPEC_PARSER_H

#include "spec/probe.h"

#include <ctype.h>

/* Reads the part of a definition from `at` to `end`. */
struct parser {
    struct probe *probe;
    struct pool *pool;
    const char *at;
    const char *end;
    unsigned depth;
};

static inline struct span parser_span(const struct parser *parser, const char *from, const char *to)
{
    return (struct span){(uint32_t)(from - parser->probe->text), (uint32_t)(to - from)};
}

#define parser_error(parser, from, to, ...) \
    probe_error((parser)->probe, parser_span(parser, from, to), __VA_ARGS__)

/* NUL past the end. */
static inline char parser_peek(const struct parser *parser, size_t ahead)
{
    return ahead < (size_t)(parser->end - parser->at) ? parser->at[ahead] : (char)0;
}

static inline bool parser_sees(const struct parser *parser, const char *text)
{
    size_t length = strlen(text);
    return length <= (size_t)(parser->end - parser->at) && memcmp(parser->at, text, length) == 0;
}

static inline bool parser_accept(struct parser *parser, const char *text)
{
    if (!parser_sees(parser, text))
        return false;
    parser->at += strlen(text);
    return true;
}

static inline bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_name_start(char c)
{
    return isalpha((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

static inline bool is_name_part(char c)
{
    return is_name_start(c) || is_digit(c);
}

static inline void parser_skip_space(struct parser *parser)
{
    while (is_space(parser_peek(parser, 0)))
        parser->at++;
}

static inline void parser_skip_name(struct parser *parser)
{
    while (is_name_part(parser_peek(parser, 0)))
        parser->at++;
}

/* The text from `start` up to where the parser is. */
static inline const char *parser_text_from(const struct parser *parser, const char *start)
{
    return pool_text(parser->pool, start, (size_t)(parser->at - start));
}

static inline struct pattern parser_pattern(const struct parser *parser, const char *from,
                                            const char *to)
{
    struct pattern pattern = pattern_parse(parser->pool, from, (size_t)(to - from));
    pattern.span = parser_span(parser, from, to);
    return pattern;
}

/* Decimal or 0x hexadecimal. `what` names it in an error. */
struct sonde_error *parse_number(struct parser *parser, const char *what, uint64_t *out);
/* A number, a character or a string, as C writes it. */
struct sonde_error *parse_literal(struct parser *parser, struct expression *out);
struct sonde_error *parse_format(struct parser *parser, struct format *out);
/* Stops before what cannot continue an expression. */
struct sonde_error *parse_expression(struct parser *parser, const struct expression **out);
/* [OBJECT!]POINT, which must be all that is left. */
struct sonde_error *parse_place(struct parser *parser);
/* Fills a probe whose text is set. */
struct sonde_error *parse_probe(struct probe *probe, struct pool *pool);

#endif
