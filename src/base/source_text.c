#include "base/source_text.h"

#include "base/text.h"

enum {
    CONTEXT_SHOWN = 60 /* bytes on either side of a mistake in a long line */
};

unsigned digit_value(char c)
{
    if (c >= '0' && c <= '9')
        return (unsigned)(c - '0');
    char lower = (char)(c | 0x20);
    return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a' + 10) : 16;
}

size_t escape_decode(const char *text, size_t length, uint8_t *out)
{
    static const char letters[] = "abefnrtv\\\"'?";
    static const char meanings[] = "\a\b\033\f\n\r\t\v\\\"'?";
    if (!length || !text[0])
        return 0;
    const char *letter = strchr(letters, text[0]);
    if (letter) {
        *out = (uint8_t)meanings[letter - letters];
        return 1;
    }
    size_t first = text[0] == 'x', at = first;
    unsigned base = first ? 16 : 8;
    for (*out = 0; at < MIN(length, 3) && digit_value(text[at]) < base; at++)
        *out = (uint8_t)(*out * base + digit_value(text[at]));
    return at > first ? at : 0;
}

const char *name_of_stray(uint32_t code)
{
    if (code == 0xa0 || code == 0x202f || code == 0x3000 || (code >= 0x2000 && code <= 0x200a))
        return "a special kind of space; type a plain one";
    if (code >= 0x2018 && code <= 0x201f)
        return "a curly quote; type a straight one";
    if ((code >= 0x2010 && code <= 0x2015) || code == 0x2212)
        return "a dash; type a hyphen";
    if (code == 0x1b)
        return "the start of a terminal's colour code; remove it";
    return code == 0x200b || code == 0xfeff ? "an invisible character; remove it" : NULL;
}

static bool is_continuation_byte(char c)
{
    return ((unsigned char)c & 0xc0) == 0x80;
}

/* Appends one character of `size` bytes, and returns how many columns it takes. */
static size_t append_character(struct buffer *out, const char *text, size_t size)
{
    char character[5] = " ";
    if ((unsigned char)*text > ' ')
        memcpy(character, text, size);
    size_t before = out->size;
    text_append_safe(out, character);
    return text_width(buffer_string(out) + before);
}

void text_append_underlined(struct buffer *out, const char *line, size_t length, size_t start,
                            size_t end)
{
    size_t at = start > CONTEXT_SHOWN ? start - CONTEXT_SHOWN : 0;
    while (at && at < MIN(start, length) && is_continuation_byte(line[at]))
        at++;
    size_t last = MIN(length, MIN(MAX(end, start + 1), start + CONTEXT_SHOWN) + CONTEXT_SHOWN);
    SCOPED_BUFFER marks = {0};
    buffer_text(out, at ? "\n    ..." : "\n    ");
    buffer_text(&marks, at ? "\n       " : "\n    ");
    bool has_caret = false;
    while (at < last) {
        size_t size = utf8_decode(line + at, length - at, &(uint32_t){0});
        size = MAX(size, 1);
        size_t width = append_character(out, line + at, size);
        if (at + size <= start) {
            text_append_repeated(&marks, ' ', width);
        } else if (!has_caret) {
            buffer_byte(&marks, '^');
            text_append_repeated(&marks, '~', width ? width - 1 : 0);
            has_caret = true;
        } else if (at < end) {
            text_append_repeated(&marks, '~', width);
        }
        at += size;
    }
    buffer_text(out, at < length ? "..." : "");
    buffer_text(&marks, has_caret ? "" : "^");
    buffer_append(out, marks.data, marks.size);
}
