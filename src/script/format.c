#include "script/format.h"

#include "base/text.h"
#include "script/shown_text.h"

#include <ctype.h>
#include <math.h>

#define NO_PRECISION (-1)

/* What follows a percent sign. */
struct conversion {
    enum conversion_kind kind;
    char letter; /* for %rx and %rh, the second one */
    bool is_left_aligned, pads_with_zeros, shows_plus, is_alternate;
    int width, precision; /* FORMAT_MAX_WIDTH + 1 stands for any that is too large */
    unsigned bits;        /* of the integer that the length modifier names */
};

/* C's space is not among the flags, since scripts count on "100% done" being plain text. */
static void take_flags(const char **at, struct conversion *conversion)
{
    for (;; ++*at) {
        if (**at == '-')
            conversion->is_left_aligned = true;
        else if (**at == '0')
            conversion->pads_with_zeros = true;
        else if (**at == '+')
            conversion->shows_plus = true;
        else if (**at == '#')
            conversion->is_alternate = true;
        else
            return;
    }
}

static int take_amount(const char **at)
{
    int amount = 0;
    for (; **at >= '0' && **at <= '9'; ++*at)
        amount = MIN(amount * 10 + (**at - '0'), FORMAT_MAX_WIDTH + 1);
    return amount;
}

static bool take_one_of(const char **at, const char *letters)
{
    bool is_there = **at && strchr(letters, **at);
    *at += is_there;
    return is_there;
}

static unsigned take_length_modifier(const char **at)
{
    if (take_one_of(at, "h"))
        return take_one_of(at, "h") ? 8 : 16;
    if (take_one_of(at, "l")) {
        take_one_of(at, "l");
        return 64;
    }
    return take_one_of(at, "jzt") ? 64 : 32;
}

/* `at` is just after a percent sign. Gives the conversion's end, or NULL if there is none. */
static const char *parse_conversion(const char *at, struct conversion *out)
{
    *out = (struct conversion){0};
    take_flags(&at, out);
    out->width = take_amount(&at);
    out->precision = take_one_of(&at, ".") ? take_amount(&at) : NO_PRECISION;
    out->bits = take_length_modifier(&at);
    bool has_no_modifier = out->bits == 32;
    if (take_one_of(&at, has_no_modifier ? "diuxXopc" : "diuxXop")) {
        out->kind = CONVERSION_INTEGER;
    } else if (take_one_of(&at, "fFeEgGaA")) {
        out->kind = CONVERSION_REAL;
    } else if (has_no_modifier && take_one_of(&at, "s")) {
        out->kind = CONVERSION_TEXT;
    } else if (has_no_modifier && take_one_of(&at, "r")) {
        out->kind = CONVERSION_BUFFER;
        take_one_of(&at, "xh");
    } else {
        return NULL;
    }
    out->letter = at[-1];
    return at;
}

/* Moves past the next conversion, and appends the text before it. False at the format's end. */
static bool next_conversion(const char **format, struct buffer *text, struct conversion *out)
{
    for (const char *at = *format;;) {
        size_t length = strcspn(at, "%");
        buffer_append(text, at, length);
        at += length;
        if (!take_one_of(&at, "%"))
            return false;
        *format = parse_conversion(at, out);
        if (*format)
            return true;
        take_one_of(&at, "%");
        buffer_byte(text, '%');
    }
}

char *format_check(const char *format, conversion_list *out)
{
    SCOPED_BUFFER text = {0};
    for (struct conversion conversion; next_conversion(&format, &text, &conversion);) {
        if (MAX(conversion.width, conversion.precision) > FORMAT_MAX_WIDTH)
            return text_format("a width or a precision can be at most %d", FORMAT_MAX_WIDTH);
        VECTOR_PUSH(out, conversion.kind);
    }
    return NULL;
}

/* Inserts `byte` at the offset `at`, until what was appended since `start` is `width` long. */
static void pad(struct buffer *out, size_t start, int width, size_t at, char byte)
{
    if (width <= 0 || out->size - start >= (size_t)width)
        return;
    size_t missing = (size_t)width - (out->size - start);
    buffer_reserve(out, missing);
    memmove(out->data + at + missing, out->data + at, out->size - at);
    memset(out->data + at, byte, missing);
    out->size += missing;
}

static void append_digits(struct buffer *out, uint64_t number, char letter)
{
    const char *digits = letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    unsigned base = letter == 'o' ? 8 : strchr("xXp", letter) ? 16 : 10;
    char text[sizeof "1777777777777777777777"];
    size_t at = sizeof text;
    for (; number; number /= base)
        text[--at] = digits[number % base];
    buffer_append(out, text + at, sizeof text - at);
}

static void append_integer(struct buffer *out, const struct conversion *conversion, uint64_t number)
{
    const char letter = conversion->letter;
    const size_t start = out->size;
    const unsigned unused_bits = letter == 'p' ? 0 : 64 - conversion->bits;
    number = number << unused_bits >> unused_bits;
    if (letter == 'd' || letter == 'i') {
        int64_t extended = (int64_t)(number << unused_bits) >> unused_bits;
        buffer_text(out, extended < 0 ? "-" : conversion->shows_plus ? "+" : "");
        number = extended < 0 ? -(uint64_t)extended : number;
    } else if (letter == 'p' || (conversion->is_alternate && number && strchr("xX", letter))) {
        buffer_text(out, letter == 'X' ? "0X" : "0x");
    }
    const size_t digits = out->size;
    if (conversion->is_alternate && letter == 'o')
        buffer_byte(out, '0');
    append_digits(out, number, letter);
    bool has_precision = conversion->precision != NO_PRECISION;
    pad(out, digits, has_precision ? conversion->precision : 1, digits, '0');
    if (conversion->pads_with_zeros && !conversion->is_left_aligned && !has_precision)
        pad(out, start, conversion->width, digits, '0');
}

static double real_of(const struct shown *value)
{
    if (value->kind == SHOWN_REAL)
        return value->real;
    return value->kind == SHOWN_SIGNED ? (double)(int64_t)value->number : (double)value->number;
}

static void append_magnitude(struct buffer *out, const struct conversion *conversion, double number)
{
    const int precision = conversion->precision;
    const bool keeps_point = conversion->is_alternate;
    switch (tolower(conversion->letter)) {
    case 'f':
        buffer_format(out, keeps_point ? "%#.*f" : "%.*f", precision, number);
        break;
    case 'e':
        buffer_format(out, keeps_point ? "%#.*e" : "%.*e", precision, number);
        break;
    case 'g':
        buffer_format(out, keeps_point ? "%#.*g" : "%.*g", precision, number);
        break;
    default:
        buffer_format(out, keeps_point ? "%#.*a" : "%.*a", precision, number);
    }
}

static void append_real(struct buffer *out, const struct conversion *conversion, double number)
{
    const size_t start = out->size;
    buffer_text(out, signbit(number) ? "-" : conversion->shows_plus ? "+" : "");
    const size_t digits = out->size + (tolower(conversion->letter) == 'a' ? strlen("0x") : 0);
    append_magnitude(out, conversion, fabs(number));
    for (size_t at = start; isupper(conversion->letter) && at < out->size; at++)
        out->data[at] = (uint8_t)toupper(out->data[at]);
    if (conversion->pads_with_zeros && !conversion->is_left_aligned && isfinite(number))
        pad(out, start, conversion->width, digits, '0');
}

static void append_bytes(struct buffer *out, const struct shown *value, bool is_spaced)
{
    for (size_t i = 0; i < value->length; i++)
        shown_append_byte(out, !is_spaced ? "\\x" : i ? " " : "", value->text[i]);
}

/* For %s and %r. The precision cuts the text before it is escaped, so no escape is cut in two. */
static void append_text(struct buffer *out, const struct conversion *conversion,
                        const struct shown *value, bool is_for_terminal)
{
    const size_t start = out->size;
    if (conversion->letter == 'x' || conversion->letter == 'h')
        append_bytes(out, value, conversion->letter == 'h');
    else
        shown_append_text(out, value, false);
    if (conversion->precision != NO_PRECISION)
        out->size = MIN(out->size, start + (size_t)conversion->precision);
    if (!is_for_terminal || out->size == start)
        return;
    const size_t length = out->size - start;
    SCOPED_FREE char *raw = memory_copy(out->data + start, length);
    out->size = start;
    shown_append_text(out, &(struct shown){SHOWN_STRING, .text = raw, .length = length}, true);
}

/* bpftrace ends the conversion's text at a NUL, so only the padding before one is printed. */
static void append_character(struct buffer *out, struct conversion *conversion, char character,
                             bool is_for_terminal)
{
    if (character)
        shown_append_text(out, &(struct shown){SHOWN_STRING, .text = &character, .length = 1},
                          is_for_terminal);
    else
        conversion->width = conversion->is_left_aligned ? 0 : conversion->width - 1;
}

void format_apply(struct buffer *out, const char *format, const struct shown *values,
                  bool is_for_terminal)
{
    for (struct conversion conversion; next_conversion(&format, out, &conversion); values++) {
        const size_t start = out->size;
        if (conversion.kind == CONVERSION_REAL)
            append_real(out, &conversion, real_of(values));
        else if (conversion.kind != CONVERSION_INTEGER)
            append_text(out, &conversion, values, is_for_terminal);
        else if (conversion.letter == 'c')
            append_character(out, &conversion, (char)values->number, is_for_terminal);
        else if (conversion.letter == 'p' && !values->number)
            buffer_text(out, "(nil)");
        else
            append_integer(out, &conversion, values->number);
        pad(out, start, conversion.width, conversion.is_left_aligned ? out->size : start, ' ');
    }
}
