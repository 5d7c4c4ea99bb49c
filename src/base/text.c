#include "base/text.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <wchar.h>

size_t utf8_decode(const char *text, size_t length, uint32_t *code)
{
    static const uint32_t least_of_size[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t size = bytes[0] >= 0xf0 ? 4 : 2 + (bytes[0] >= 0xe0);
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || size > length)
        return 0;
    *code &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least_of_size[size] || *code > 0x10ffff || is_surrogate ? 0 : size;
}

static bool is_printable_ascii(char byte)
{
    return byte >= ' ' && byte <= '~';
}

static bool steers_terminal(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static void append_escape(struct buffer *out, uint8_t byte)
{
    static const char letters[] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
    if (byte < sizeof letters && letters[byte])
        buffer_append(out, (char[]){'\\', letters[byte]}, 2);
    else
        buffer_format(out, "\\x%02x", byte);
}

static void append_escaped(struct buffer *out, const char *text, size_t length, char quote)
{
    const char *plain = text;
    for (const char *at = text, *end = text + length; at < end;) {
        if (LIKELY(!quote && is_printable_ascii(*at))) {
            at++;
            continue;
        }
        uint32_t code = 0;
        size_t size = utf8_decode(at, (size_t)(end - at), &code);
        bool needs_backslash = quote && (*at == quote || *at == '\\');
        if (size && !steers_terminal(code) && !needs_backslash) {
            at += size;
            continue;
        }
        buffer_append(out, plain, (size_t)(at - plain));
        if (needs_backslash)
            buffer_append(out, (char[]){'\\', *at}, 2);
        else
            append_escape(out, (uint8_t)*at);
        plain = ++at;
    }
    buffer_append(out, plain, (size_t)(text + length - plain));
}

void text_append_safe(struct buffer *out, const char *text)
{
    append_escaped(out, text, strlen(text), 0);
}

void text_append_safe_part(struct buffer *out, const char *text, size_t length)
{
    append_escaped(out, text, length, 0);
}

void text_append_quoted(struct buffer *out, const char *text, size_t length, char quote)
{
    buffer_byte(out, (uint8_t)quote);
    append_escaped(out, text, length, quote);
    buffer_byte(out, (uint8_t)quote);
}

void text_append_field(struct buffer *out, const char *text, const char *separator)
{
    SCOPED_BUFFER safe = {0};
    text_append_safe(&safe, text);
    bool quoted = strchr(buffer_string(&safe), '"') || strstr(buffer_string(&safe), separator);
    buffer_text(out, quoted ? "\"" : "");
    for (size_t i = 0; i < safe.size; i++)
        text_append_repeated(out, (char)safe.data[i], safe.data[i] == '"' ? 2 : 1);
    buffer_text(out, quoted ? "\"" : "");
}

void text_append_shell_word(struct buffer *out, const char *word)
{
    if (*word && !strpbrk(word, " \t\n'\"\\$`*?[](){}<>|&;#!~")) {
        buffer_text(out, word);
        return;
    }
    buffer_byte(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_text(out, "'\\''");
        else
            buffer_byte(out, (uint8_t)*word);
    }
    buffer_byte(out, '\'');
}

/* Only for widths: as the locale of the whole process, it would make every glob much slower. */
static locale_t unicode_locale;

static void load_unicode_locale(void)
{
    unicode_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

static size_t character_width(uint32_t code)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_unicode_locale);
    locale_t usual = uselocale(unicode_locale);
    int width = wcwidth((wchar_t)code);
    uselocale(usual);
    return width < 0 ? 1 : (size_t)width;
}

/* Steps over one character and returns its columns. */
static size_t step_over(const char **at)
{
    uint32_t code = 0;
    /* The NUL ends any character, so the length cannot be passed. */
    size_t size = utf8_decode(*at, 4, &code);
    *at += MAX(size, 1);
    return size > 1 ? character_width(code) : 1;
}

size_t text_plain_length(const char *text)
{
    size_t length = 0;
    while (is_printable_ascii(text[length]))
        length++;
    return length;
}

size_t text_width(const char *text)
{
    size_t width = text_plain_length(text);
    text += width;
    while (*text)
        width += step_over(&text);
    return width;
}

static void append_within(struct buffer *out, const char *text, size_t width,
                          size_t ellipsis_column)
{
    SCOPED_BUFFER safe = {0};
    text_append_safe(&safe, text);
    const char *at = buffer_string(&safe);
    size_t left = text_width(at);
    if (left > width && width) {
        size_t head = 0;
        while (head + 1 < ellipsis_column)
            head += step_over(&at);
        buffer_append(out, safe.data, (size_t)(at - (const char *)safe.data));
        buffer_text(out, ELLIPSIS);
        for (left -= head; *at && head + 1 + left > width;)
            left -= step_over(&at);
    }
    if (width)
        buffer_text(out, at);
}

void text_append_fitted(struct buffer *out, const char *text, size_t width)
{
    append_within(out, text, width, width / 2);
}

void text_append_clipped(struct buffer *out, const char *text, size_t width)
{
    append_within(out, text, width, width);
}

void text_append_repeated(struct buffer *out, char byte, size_t count)
{
    memset(buffer_reserve(out, count), byte, count);
    out->size += count;
}

static inline void append_digits(struct buffer *out, uint64_t number, unsigned base)
{
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = "0123456789abcdef"[number % base];
        number /= base;
    } while (number);
    buffer_append(out, digits + start, sizeof digits - start);
}

void text_append_unsigned(struct buffer *out, uint64_t number)
{
    append_digits(out, number, 10);
}

void text_append_signed(struct buffer *out, int64_t number)
{
    if (number < 0)
        buffer_byte(out, '-');
    text_append_unsigned(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void text_append_wide(struct buffer *out, __int128_t number)
{
    if (number < 0)
        buffer_byte(out, '-');
    __uint128_t size = number < 0 ? -(__uint128_t)number : (__uint128_t)number;
    if (size >= 10)
        text_append_wide(out, (__int128_t)(size / 10));
    buffer_byte(out, (uint8_t)('0' + size % 10));
}

void text_append_hex(struct buffer *out, uint64_t number)
{
    buffer_text(out, "0x");
    append_digits(out, number, 16);
}

void text_append_real(struct buffer *out, double number, bool is_float)
{
    char digits[32];
    for (int precision = is_float ? FLT_DIG : DBL_DIG;; precision++) {
        (void)snprintf(digits, sizeof digits, "%.*g", precision, number);
        double read_back = is_float ? strtof(digits, NULL) : strtod(digits, NULL);
        if (read_back == number || precision == DBL_DECIMAL_DIG)
            break;
    }
    /* An embedding program may have set a locale with a decimal comma. */
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    buffer_text(out, digits);
    if (isfinite(number) && !strpbrk(digits, ".e"))
        buffer_text(out, ".0");
}

static bool is_white(char c)
{
    return c && strchr(" \t\n\v\f\r", c);
}

const char *text_find_dots(const char *at)
{
    char quote = 0;
    for (int depth = 0; *at; at++) {
        if (quote && *at == '\\' && at[1])
            at++;
        else if (quote)
            quote = (char)(*at == quote ? 0 : quote);
        else if (*at == '"' || (*at == '\'' && strchr(at + 1, '\'')))
            quote = *at;
        else if (strchr("([", *at))
            depth++;
        else if (strchr(")]", *at))
            depth -= depth > 0;
        else if (!depth && is_white(*at) && at[1] == '.' && at[2] == '.' && is_white(at[3]))
            return at;
    }
    return NULL;
}
