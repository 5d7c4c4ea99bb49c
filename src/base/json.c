#include "base/json.h"

#include "base/text.h"

#include <math.h>

static void append_escape(struct buffer *out, uint32_t code)
{
    static const char letters[] = {
        ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};
    if (code < sizeof letters && letters[code])
        buffer_append(out, (char[]){'\\', letters[code]}, 2);
    else
        buffer_format(out, "\\u%04x", code);
}

/* More than JSON asks for: what a terminal acts on, and what some readers take for a newline. */
static bool needs_escape(uint32_t code)
{
    return code < 0x20 || code == '"' || code == '\\' || (code >= 0x7f && code < 0xa0) ||
           (code >= 0x2028 && code <= 0x202e);
}

void json_escape(struct buffer *out, const char *text, size_t length)
{
    const char *plain = text;
    for (const char *at = text, *end = text + length; at < end;) {
        uint32_t code = (uint8_t)*at;
        size_t size = code < 0x80 ? 1 : utf8_decode(at, (size_t)(end - at), &code);
        if (size && !needs_escape(code)) {
            at += size;
            continue;
        }
        buffer_append(out, plain, (size_t)(at - plain));
        append_escape(out, size ? code : 0xdc00U | (uint8_t)*at);
        at += MAX(size, 1);
        plain = at;
    }
    buffer_append(out, plain, (size_t)(text + length - plain));
}

static void append_quoted(struct buffer *out, const char *text, size_t length)
{
    buffer_byte(out, '"');
    json_escape(out, text, length);
    buffer_byte(out, '"');
}

static bool ends_a_value(uint8_t byte)
{
    return byte == '"' || byte == '}' || byte == ']' || byte == 'e' || byte == 'l' ||
           (byte >= '0' && byte <= '9');
}

void json_key(struct buffer *out, const char *key)
{
    if (out->size && ends_a_value(out->data[out->size - 1]))
        buffer_byte(out, ',');
    if (key) {
        append_quoted(out, key, strlen(key));
        buffer_byte(out, ':');
    }
}

void json_open_object(struct buffer *out, const char *key)
{
    json_key(out, key);
    buffer_byte(out, '{');
}

void json_close_object(struct buffer *out)
{
    buffer_byte(out, '}');
}

void json_open_array(struct buffer *out, const char *key)
{
    json_key(out, key);
    buffer_byte(out, '[');
}

void json_close_array(struct buffer *out)
{
    buffer_byte(out, ']');
}

void json_open_line(struct buffer *out, const char *type)
{
    buffer_byte(out, '{');
    json_string(out, "type", type);
}

void json_close_line(struct buffer *out)
{
    buffer_text(out, "}\n");
}

void json_bytes(struct buffer *out, const char *key, const char *text, size_t length)
{
    json_key(out, key);
    append_quoted(out, text, length);
}

void json_string(struct buffer *out, const char *key, const char *text)
{
    json_key(out, key);
    if (text)
        append_quoted(out, text, strlen(text));
    else
        buffer_text(out, "null");
}

void json_unsigned(struct buffer *out, const char *key, uint64_t number)
{
    json_key(out, key);
    text_append_unsigned(out, number);
}

void json_signed(struct buffer *out, const char *key, int64_t number)
{
    json_key(out, key);
    text_append_signed(out, number);
}

void json_wide(struct buffer *out, const char *key, __int128_t number)
{
    json_key(out, key);
    text_append_wide(out, number);
}

void json_hex(struct buffer *out, const char *key, uint64_t number)
{
    json_key(out, key);
    buffer_byte(out, '"');
    text_append_hex(out, number);
    buffer_byte(out, '"');
}

void json_real(struct buffer *out, const char *key, double number)
{
    if (isnan(number)) {
        json_string(out, key, "nan");
    } else if (isinf(number)) {
        json_string(out, key, number < 0 ? "-inf" : "inf");
    } else {
        json_key(out, key);
        text_append_real(out, number, false);
    }
}

void json_bool(struct buffer *out, const char *key, bool value)
{
    json_key(out, key);
    buffer_text(out, value ? "true" : "false");
}
