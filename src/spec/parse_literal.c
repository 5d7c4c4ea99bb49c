/* Numbers, characters, strings and the names of types. */
#include "base/clock.h"
#include "base/source_text.h"
#include "base/text.h"
#include "spec/parser.h"

#include <locale.h>

static struct sonde_error *parse_digits(struct parser *parser, unsigned base, const char *what,
                                        uint64_t *out)
{
    const char *start = parser->at;
    bool overflows = false;
    *out = 0;
    for (; digit_value(parser_peek(parser, 0)) < base; parser->at++) {
        overflows |= __builtin_mul_overflow(*out, base, out);
        overflows |= __builtin_add_overflow(*out, digit_value(*parser->at), out);
    }
    if (parser->at == start)
        return parser_error(parser, start, parser->end, "expected %s here", what);
    if (overflows)
        return parser_error(parser, start, parser->at, "this number does not fit in 64 bits");
    return NULL;
}

struct sonde_error *parse_number(struct parser *parser, const char *what, uint64_t *out)
{
    bool is_hex = parser_accept(parser, "0x") || parser_accept(parser, "0X");
    return parse_digits(parser, is_hex ? 16 : 10, what, out);
}

static bool sees_real(const struct parser *parser)
{
    size_t at = 0;
    while (is_digit(parser_peek(parser, at)))
        at++;
    char next = parser_peek(parser, at);
    return next == 'e' || next == 'E' || (next == '.' && parser_peek(parser, at + 1) != '.');
}

static void parse_real(struct parser *parser, struct expression *out)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    char *end;
    out->kind = EXPRESSION_REAL;
    out->real = strtod_l(parser->at, &end, plain);
    freelocale(plain);
    parser->at = end < parser->end ? end : parser->end;
    out->is_long = !parser_accept(parser, "f");
    if (!out->is_long)
        out->real = (float)out->real;
}

static struct sonde_error *parse_integer(struct parser *parser, struct expression *out)
{
    unsigned base = 10;
    if (parser_accept(parser, "0x") || parser_accept(parser, "0X"))
        base = 16;
    else if (parser_accept(parser, "0b"))
        base = 2;
    else if (parser_sees(parser, "0"))
        base = 8;
    out->kind = EXPRESSION_INTEGER;
    TRY(parse_digits(parser, base, "digits", &out->number));
    for (;;) {
        if (parser_accept(parser, "u") || parser_accept(parser, "U"))
            out->is_unsigned = true;
        else if (parser_accept(parser, "l") || parser_accept(parser, "L"))
            out->is_long = true;
        else
            break;
    }
    bool may_be_unsigned = out->is_unsigned || base != 10;
    out->is_long |= out->number > (may_be_unsigned ? UINT32_MAX : INT32_MAX);
    out->is_unsigned |= out->number > (out->is_long ? INT64_MAX : INT32_MAX);
    return NULL;
}

static struct sonde_error *parse_escape(struct parser *parser, uint8_t *out)
{
    const char *start = parser->at - 1;
    size_t length = escape_decode(parser->at, (size_t)(parser->end - parser->at), out);
    parser->at += length;
    return length ? NULL : parser_error(parser, start, start + 2, "unknown escape sequence");
}

/* Text in another encoding would look right, and never be equal to the program's. */
static struct sonde_error *take_character(struct parser *parser, struct buffer *out)
{
    if (parser_accept(parser, "\\")) {
        uint8_t byte = 0;
        TRY(parse_escape(parser, &byte));
        buffer_byte(out, byte);
        return NULL;
    }
    size_t size = utf8_decode(parser->at, (size_t)(parser->end - parser->at), &(uint32_t){0});
    if (!size)
        return error_hint(parser_error(parser, parser->at, parser->at + 1, "this is not UTF-8"),
                          "Convert the text, or for this very byte write \\x%02x.",
                          (uint8_t)*parser->at);
    buffer_append(out, parser->at, size);
    parser->at += size;
    return NULL;
}

static struct sonde_error *parse_quoted(struct parser *parser, struct expression *out)
{
    const char *open = parser->at++;
    SCOPED_BUFFER bytes = {0};
    while (parser_peek(parser, 0) != *open) {
        if (parser->at == parser->end)
            return parser_error(parser, open, parser->end, "this quote is never closed");
        TRY(take_character(parser, &bytes));
    }
    parser->at++;
    const char *text = pool_text(parser->pool, buffer_string(&bytes), bytes.size);
    if (*open == '"') {
        *out = (struct expression){.kind = EXPRESSION_STRING, .text = text, .number = bytes.size};
        return NULL;
    }
    if (bytes.size != 1)
        return error_hint(parser_error(parser, open, parser->at, "this is not one character"),
                          "A string stands in double quotes.");
    *out = (struct expression){.kind = EXPRESSION_INTEGER, .number = (uint64_t)(int8_t)text[0]};
    return NULL;
}

/* As in 5ms or 1.5s, which stand for nanoseconds. False, with nothing taken, for anything else. */
static bool parse_time(struct parser *parser, struct expression *out)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {{"ns", 1}, {"us", NS_PER_US}, {"ms", NS_PER_MS}, {"s", NS_PER_SECOND}};
    struct parser trial = *parser;
    struct expression amount = {0};
    parse_real(&trial, &amount);
    for (size_t i = 0; i < COUNT_OF(units) && amount.is_long; i++) {
        double ns = amount.real * (double)units[i].ns + 0.5;
        if (!parser_sees(&trial, units[i].name) || ns >= (double)INT64_MAX ||
            is_name_part(parser_peek(&trial, strlen(units[i].name))))
            continue;
        parser->at = trial.at + strlen(units[i].name);
        out->kind = EXPRESSION_INTEGER;
        out->number = (uint64_t)ns;
        out->is_long = true;
        return true;
    }
    return false;
}

struct sonde_error *parse_literal(struct parser *parser, struct expression *out)
{
    const char *start = parser->at;
    if (*start == '"' || *start == '\'')
        return parse_quoted(parser, out);
    if (parse_time(parser, out))
        return NULL;
    if (sees_real(parser))
        parse_real(parser, out);
    else
        TRY(parse_integer(parser, out));
    if (!is_name_part(parser_peek(parser, 0)))
        return NULL;
    parser_skip_name(parser);
    return parser_error(parser, start, parser->at, "this is not a number");
}

static bool is_integer_width(uint64_t bits)
{
    return bits == 8 || bits == 16 || bits == 32 || bits == 64;
}

static struct sonde_error *parse_bits(struct parser *parser, struct format *out)
{
    const char *start = parser->at++;
    uint64_t width;
    uint64_t offset;
    uint64_t size;
    TRY(parse_number(parser, "a width in bits", &width));
    if (!parser_accept(parser, "@"))
        return parser_error(parser, start, parser->end, "expected bWIDTH@OFFSET/SIZE");
    TRY(parse_number(parser, "an offset in bits", &offset));
    if (!parser_accept(parser, "/"))
        return parser_error(parser, start, parser->end, "expected bWIDTH@OFFSET/SIZE");
    TRY(parse_number(parser, "a size in bits", &size));
    if (!is_integer_width(size) || !width || width > size || offset > size - width)
        return parser_error(parser, start, parser->at,
                            "a bit-field must lie within a SIZE of 8, 16, 32 or 64 bits");
    *out = (struct format){.kind = FORMAT_BITS,
                           .size = (uint8_t)(size / 8),
                           .bit_width = (uint8_t)width,
                           .bit_offset = (uint8_t)offset};
    return NULL;
}

static struct sonde_error *parse_format_name(struct parser *parser, struct format *out)
{
    static const struct {
        const char *name;
        enum format_kind kind;
        uint8_t size;
    } formats[] = {
        {"s", FORMAT_SIGNED, 0},      {"s8", FORMAT_SIGNED, 1},      {"s16", FORMAT_SIGNED, 2},
        {"s32", FORMAT_SIGNED, 4},    {"s64", FORMAT_SIGNED, 8},     {"u", FORMAT_UNSIGNED, 0},
        {"u8", FORMAT_UNSIGNED, 1},   {"u16", FORMAT_UNSIGNED, 2},   {"u32", FORMAT_UNSIGNED, 4},
        {"u64", FORMAT_UNSIGNED, 8},  {"x", FORMAT_HEX, 0},          {"x8", FORMAT_HEX, 1},
        {"x16", FORMAT_HEX, 2},       {"x32", FORMAT_HEX, 4},        {"x64", FORMAT_HEX, 8},
        {"f32", FORMAT_FLOAT, 4},     {"f64", FORMAT_FLOAT, 8},      {"char", FORMAT_CHAR, 1},
        {"string", FORMAT_STRING, 8}, {"ustring", FORMAT_STRING, 8}, {"symbol", FORMAT_SYMBOL, 8},
    };
    const char *start = parser->at;
    parser_skip_name(parser);
    const char *name = parser_text_from(parser, start);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcmp(formats[i].name, name) == 0) {
            *out = (struct format){.kind = formats[i].kind, .size = formats[i].size};
            return NULL;
        }
    }
    return error_hint(parser_error(parser, start, parser->at, "unknown type '%s'", name),
                      "The types are s8..s64, u8..u64, x8..x64, f32, f64, char, string, symbol, "
                      "bWIDTH@OFFSET/SIZE and TYPE[N]. For the program's own, cast: (type)value.");
}

struct sonde_error *parse_format(struct parser *parser, struct format *out)
{
    const char *start = parser->at;
    bool is_bits = parser_sees(parser, "b") && is_digit(parser_peek(parser, 1));
    TRY(is_bits ? parse_bits(parser, out) : parse_format_name(parser, out));
    const char *bracket = parser->at;
    if (parser_accept(parser, "[")) {
        uint64_t count;
        TRY(parse_number(parser, "a number of elements", &count));
        if (!parser_accept(parser, "]"))
            return parser_error(parser, parser->at, parser->end, "expected ']'");
        if (!count || count > UINT32_MAX)
            return parser_error(parser, bracket, parser->at, "this is not a length for an array");
        out->count = (uint32_t)count;
    }
    out->span = parser_span(parser, start, parser->at);
    return NULL;
}
