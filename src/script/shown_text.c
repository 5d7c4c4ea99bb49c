#include "script/shown_text.h"

#include "base/text.h"
#include "script/format.h"

#include <inttypes.h>

#define STACK_INDENT 8
#define STACK_INDENT_IN_KEY 4

bool shown_is_number(const struct shown *value)
{
    return value->kind == SHOWN_SIGNED || value->kind == SHOWN_UNSIGNED ||
           value->kind == SHOWN_POINTER || value->kind == SHOWN_REAL;
}

struct shown shown_divided(const struct shown *value, uint64_t divisor)
{
    struct shown result = *value;
    if (value->kind == SHOWN_REAL)
        result.real /= (double)divisor;
    else if (value->kind == SHOWN_SIGNED && (int64_t)value->number < 0)
        result.number = -(-value->number / divisor);
    else
        result.number /= divisor;
    return result;
}

void shown_append_byte(struct buffer *out, const char *prefix, char byte)
{
    static const char digits[] = "0123456789abcdef";
    buffer_text(out, prefix);
    buffer_append(out, (char[]){digits[(uint8_t)byte >> 4], digits[(uint8_t)byte & 0xf]}, 2);
}

static void append_number(struct buffer *out, const struct shown *value, struct shown_style style)
{
    struct shown divided = style.divisor ? shown_divided(value, style.divisor) : *value;
    if (value->kind == SHOWN_REAL)
        text_append_real(out, divided.real, value->size == sizeof(float));
    else if (value->kind == SHOWN_SIGNED)
        text_append_signed(out, (int64_t)divided.number);
    else if (value->kind == SHOWN_POINTER && style.is_key)
        text_append_hex(out, divided.number);
    else
        text_append_unsigned(out, divided.number);
}

static void append_string(struct buffer *out, const struct shown *value, struct shown_style style)
{
    if (!style.is_for_terminal || !value->length) {
        buffer_append(out, value->text, value->length);
        return;
    }
    size_t start = 0;
    for (size_t at = 0; at < value->length; at++) {
        if (value->text[at] != '\t' && value->text[at] != '\n')
            continue;
        text_append_safe_part(out, value->text + start, at - start);
        buffer_byte(out, (uint8_t)value->text[at]);
        start = at + 1;
    }
    text_append_safe_part(out, value->text + start, value->length - start);
}

static void append_buffer(struct buffer *out, const struct shown *value)
{
    for (size_t i = 0; i < value->length; i++) {
        if (value->text[i] >= ' ' && value->text[i] <= '~')
            buffer_byte(out, (uint8_t)value->text[i]);
        else
            shown_append_byte(out, "\\x", value->text[i]);
    }
}

static void append_stack(struct buffer *out, const struct shown *stack, struct shown_style style)
{
    if (stack->count)
        buffer_byte(out, '\n');
    for (size_t i = 0; i < stack->count; i++) {
        if (stack->is_perf_style)
            buffer_format(out, "\t%" PRIx64 " ", stack->members[i].number);
        else
            text_append_repeated(out, ' ', style.is_key ? STACK_INDENT_IN_KEY : STACK_INDENT);
        append_string(out, &stack->members[i], style);
        buffer_byte(out, '\n');
    }
}

struct punctuation {
    const char *open, *between, *close;
    const char *after_name; /* NULL if the members have no names */
};

static const struct punctuation *punctuation_of(const struct shown *value, struct shown_style style)
{
    static const struct punctuation tuple = {"(", ", ", ")", NULL}, array = {"[", ",", "]", NULL},
                                    wide_struct = {"{ ", ", ", " }", " = "},
                                    tight_struct = {"{", ",", "}", "="};
    if (value->kind == SHOWN_STRUCT)
        return style.is_key ? &tight_struct : &wide_struct;
    return value->kind == SHOWN_TUPLE ? &tuple : &array;
}

static void append_members(struct buffer *out, const struct shown *value, struct shown_style style)
{
    const struct punctuation *punctuation = punctuation_of(value, style);
    buffer_text(out, punctuation->open);
    for (size_t i = 0; i < value->count; i++) {
        const struct shown *member = &value->members[i];
        if (i)
            buffer_text(out, punctuation->between);
        if (punctuation->after_name) {
            buffer_byte(out, '.');
            text_append_safe(out, member->name ? member->name : "");
            buffer_text(out, punctuation->after_name);
        }
        shown_append_styled(out, member, style);
    }
    buffer_text(out, punctuation->close);
}

void shown_append_styled(struct buffer *out, const struct shown *value, struct shown_style style)
{
    switch (value->kind) {
    case SHOWN_SIGNED:
    case SHOWN_UNSIGNED:
    case SHOWN_POINTER:
    case SHOWN_REAL:
        append_number(out, value, style);
        break;
    case SHOWN_STRING:
    case SHOWN_NAME:
        append_string(out, value, style);
        break;
    case SHOWN_BUFFER:
        append_buffer(out, value);
        break;
    case SHOWN_STACK:
        append_stack(out, value, style);
        break;
    case SHOWN_TUPLE:
    case SHOWN_ARRAY:
    case SHOWN_STRUCT:
        append_members(out, value, style);
        break;
    }
}

void shown_append_text(struct buffer *out, const struct shown *value, bool is_for_terminal)
{
    shown_append_styled(out, value, (struct shown_style){.is_for_terminal = is_for_terminal});
}
