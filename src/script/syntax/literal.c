#include "script/syntax/literal.h"

#include "base/clock.h"
#include "base/source_text.h"
#include "script/syntax/lexer.h"

#include <locale.h>
#include <math.h>

static const char too_large[] = "this number does not fit in 64 bits";
static const char not_a_number[] = "this is not a number";

uint64_t time_unit_ns(const char *unit)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {
        {"ns", 1},
        {"us", NS_PER_US},
        {"ms", NS_PER_MS},
        {"s", NS_PER_SECOND},
        {"m", 60 * NS_PER_SECOND},
        {"h", 3600 * NS_PER_SECOND},
        {"d", 86400 * NS_PER_SECOND},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(units[i].name, unit) == 0)
            return units[i].ns;
    return 0;
}

static const char *parse_real(const char *text, struct number *out)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    char *suffix;
    out->real = strtod_l(text, &suffix, plain);
    freelocale(plain);
    uint64_t unit = time_unit_ns(suffix);
    if (unit) {
        double ns = out->real * (double)unit + 0.5;
        if (ns >= 0x1p64)
            return too_large;
        *out = (struct number){.integer = {(uint64_t)ns, .is_long = true}, .is_time = true};
        return NULL;
    }
    out->is_real = true;
    if (*suffix && (suffix[1] || !strchr("fFlL", *suffix)))
        return not_a_number;
    return isfinite(out->real) ? NULL : "this number is too large";
}

/* Returns false if the digits overflow. */
static bool take_digits(const char **at, unsigned base, uint64_t *out)
{
    bool overflows = false;
    for (*out = 0; digit_value(**at) < base; ++*at) {
        overflows |= __builtin_mul_overflow(*out, base, out);
        overflows |= __builtin_add_overflow(*out, digit_value(**at), out);
    }
    return !overflows;
}

/* As in bpftrace, 1e6 is an integer. Returns false if it overflows. */
static bool take_exponent(const char **at, uint64_t *value)
{
    if ((**at | 0x20) != 'e')
        return true;
    const char *digits = *at + 1 + ((*at)[1] == '+');
    if (digit_value(*digits) >= 10)
        return true;
    *at = digits;
    uint64_t exponent;
    bool fits = take_digits(at, 10, &exponent);
    for (; fits && exponent && *value; exponent--)
        fits = !__builtin_mul_overflow(*value, 10, value);
    return fits;
}

static const char *parse_integer(const char *at, unsigned base, struct number *out)
{
    struct constant *value = &out->integer;
    const char *digits = at;
    if (!take_digits(&at, base, &value->bits))
        return too_large;
    if (at == digits)
        return not_a_number;
    if (base == 8 && digit_value(*at) < 10)
        return "a number that starts with 0 is octal, and has no digit 8 or 9";
    if (base == 10 && !take_exponent(&at, &value->bits))
        return too_large;
    uint64_t unit = base == 10 ? time_unit_ns(at) : 0;
    out->is_time = unit != 0;
    if (unit && __builtin_mul_overflow(value->bits, unit, &value->bits))
        return too_large;
    if (!unit && (at[strspn(at, "uUlL")] || strlen(at) > 3))
        return not_a_number;
    bool has_u = !unit && strpbrk(at, "uU");
    value->is_long =
        strpbrk(at, "lL") || value->bits > (has_u || base != 10 ? UINT32_MAX : INT32_MAX);
    value->is_unsigned = has_u || value->bits > (value->is_long ? INT64_MAX : INT32_MAX);
    return NULL;
}

const char *number_parse(const char *text, size_t length, struct number *out)
{
    *out = (struct number){0};
    if (!length || digit_value(text[0]) >= 10)
        return not_a_number;
    SCOPED_BUFFER plain = {0};
    for (size_t i = 0; i < length; i++)
        if (text[i] != '_')
            buffer_byte(&plain, (uint8_t)text[i]);
    const char *at = buffer_string(&plain);
    if (at[0] == '0' && (at[1] | 0x20) == 'x')
        return parse_integer(at + 2, 16, out);
    if (at[0] == '0' && (at[1] | 0x20) == 'b')
        return parse_integer(at + 2, 2, out);
    if (strpbrk(at, ".-"))
        return parse_real(at, out);
    return parse_integer(at, at[0] == '0' && digit_value(at[1]) < 10 ? 8 : 10, out);
}

struct sonde_error *literal_number(const struct script_tree *tree, const struct token *token,
                                   struct number *out)
{
    if (token->kind == TOKEN_NUMBER) {
        const char *mistake = number_parse(token->text, token->length, out);
        return mistake ? token_error(tree, token, "%s", mistake) : NULL;
    }
    SCOPED_BUFFER bytes = {0};
    TRY(literal_text(tree, token, &bytes));
    if (bytes.size != 1)
        return error_hint(token_error(tree, token, "this is not one character"),
                          "A string stands in double quotes.");
    uint8_t byte = bytes.data[0];
    *out = (struct number){.integer.bits = type_char.is_signed ? (uint64_t)(int8_t)byte : byte};
    return NULL;
}

struct sonde_error *literal_text(const struct script_tree *tree, const struct token *token,
                                 struct buffer *out)
{
    const char *end = token->text + token->length - 1;
    for (const char *at = token->text + 1; at < end;) {
        if (splice_length(at)) {
            at += splice_length(at);
            continue;
        }
        uint8_t byte = (uint8_t)*at++;
        if (byte == '\\') {
            size_t length = escape_decode(at, (size_t)(end - at), &byte);
            if (!length) {
                struct token escape = *token;
                if (!token->header && !token->is_expanded)
                    escape.span = (struct span){(uint32_t)(at - 1 - tree->text), 2};
                return error_hint(token_error(tree, &escape, "unknown escape sequence"),
                                  "For a backslash itself, write two.");
            }
            at += length;
        }
        buffer_byte(out, byte);
    }
    return NULL;
}
