#include "output/fields.h"

#include "base/json.h"
#include "base/text.h"

#include <math.h>

static bool take_if_absent(struct cursor *payload)
{
    if (cursor_left(payload) && *payload->at != VALUE_ABSENT)
        return false;
    value_skip(payload);
    return true;
}

static struct value read_within_depth(struct cursor *payload, unsigned depth)
{
    if (depth > VALUE_MAX_DEPTH)
        cursor_fail(payload);
    return value_read(payload);
}

static char *copy_text(const struct value *value)
{
    return text_copy_part(value->text ? value->text : "", value->length);
}

/* A recording can hold anything, and what is not a number must not go out unquoted. */
static bool is_decimal(const struct value *value)
{
    SCOPED_FREE char *text = copy_text(value);
    const char *digits = text + (*text == '-');
    size_t length = strspn(digits, "0123456789");
    return length && digits + length == text + value->length && (*digits != '0' || length == 1);
}

static void scalar_as_json(struct buffer *out, const char *key, const struct value *value)
{
    switch (value->kind) {
    case VALUE_UNSIGNED:
        json_unsigned(out, key, value->number);
        break;
    case VALUE_SIGNED:
    case VALUE_CHAR:
        json_signed(out, key, (int64_t)value->number);
        break;
    case VALUE_HEX:
        json_hex(out, key, value->number);
        break;
    case VALUE_BOOL:
        json_bool(out, key, value->number != 0);
        break;
    case VALUE_FLOAT:
    case VALUE_DOUBLE:
        json_real(out, key, value->real);
        break;
    case VALUE_DIGITS:
        if (is_decimal(value)) {
            json_key(out, key);
            buffer_append(out, value->text, value->length);
        } else {
            json_bytes(out, key, value->text, value->length);
        }
        break;
    case VALUE_STRING:
    case VALUE_NAME:
        json_bytes(out, key, value->text, value->length);
        break;
    case VALUE_CUT_STRING:
        json_key(out, key);
        buffer_byte(out, '"');
        json_escape(out, value->text, value->length);
        buffer_text(out, ELLIPSIS "\"");
        break;
    case VALUE_UNAVAILABLE:
        json_open_object(out, key);
        json_string(out, "unavailable", unavailable_text((enum unavailable)value->number));
        json_close_object(out);
        break;
    default:
        json_string(out, key, NULL);
    }
}

static void nested_as_json(struct buffer *out, const char *key, struct cursor *payload,
                           unsigned depth)
{
    struct value value = read_within_depth(payload, depth);
    if (value.kind == VALUE_ARRAY) {
        json_open_array(out, key);
        for (uint64_t i = 0; i < value.number && cursor_left(payload); i++)
            nested_as_json(out, NULL, payload, depth + 1);
        json_close_array(out);
    } else if (value.kind == VALUE_STRUCT) {
        json_open_object(out, key);
        for (uint64_t i = 0; i < value.number && cursor_left(payload); i++) {
            struct value name = value_read(payload);
            SCOPED_FREE char *member = copy_text(&name);
            nested_as_json(out, member, payload, depth + 1);
        }
        json_close_object(out);
    } else if (value.kind == VALUE_FLOAT && isfinite(value.real)) {
        json_key(out, key);
        text_append_real(out, value.real, true);
    } else {
        scalar_as_json(out, key, &value);
    }
}

void value_as_json(struct buffer *out, const char *key, struct cursor *payload)
{
    nested_as_json(out, key, payload, 0);
}

static void append_bare(struct buffer *out, const struct value *value)
{
    SCOPED_FREE char *text = copy_text(value);
    text_append_safe(out, text);
}

static void scalar_as_text(struct buffer *out, const struct value *value)
{
    switch (value->kind) {
    case VALUE_UNSIGNED:
        text_append_unsigned(out, value->number);
        break;
    case VALUE_SIGNED:
        text_append_signed(out, (int64_t)value->number);
        break;
    case VALUE_CHAR:
        text_append_quoted(out, &(char){(char)value->number}, 1, '\'');
        break;
    case VALUE_HEX:
        text_append_hex(out, value->number);
        break;
    case VALUE_BOOL:
        buffer_text(out, value->number ? "true" : "false");
        break;
    case VALUE_FLOAT:
    case VALUE_DOUBLE:
        text_append_real(out, value->real, value->kind == VALUE_FLOAT);
        break;
    case VALUE_STRING:
    case VALUE_CUT_STRING:
        if (value->length || value->kind != VALUE_CUT_STRING)
            text_append_quoted(out, value->text, value->length, '"');
        buffer_text(out, value->kind == VALUE_CUT_STRING ? ELLIPSIS : "");
        break;
    case VALUE_NAME:
    case VALUE_DIGITS:
        append_bare(out, value);
        break;
    case VALUE_UNAVAILABLE:
        buffer_format(out, "<%s>", unavailable_text((enum unavailable)value->number));
        break;
    default:
        buffer_text(out, value->kind == VALUE_NULL ? "NULL" : "-");
    }
}

static void nested_as_text(struct buffer *out, struct cursor *payload, unsigned depth)
{
    struct value value = read_within_depth(payload, depth);
    bool is_struct = value.kind == VALUE_STRUCT;
    if (!is_struct && value.kind != VALUE_ARRAY) {
        scalar_as_text(out, &value);
        return;
    }
    buffer_byte(out, is_struct ? '{' : '[');
    for (uint64_t i = 0; i < value.number && cursor_left(payload); i++) {
        buffer_text(out, i ? ", " : "");
        if (is_struct) {
            struct value name = value_read(payload);
            append_bare(out, &name);
            buffer_byte(out, '=');
        }
        nested_as_text(out, payload, depth + 1);
    }
    buffer_byte(out, is_struct ? '}' : ']');
}

void value_as_text(struct buffer *out, struct cursor *payload)
{
    nested_as_text(out, payload, 0);
}

void fields_as_json(struct buffer *out, const char *key, const struct event_type *type,
                    struct cursor payload)
{
    json_open_object(out, key);
    for (uint32_t i = 0; i < type->field_count && cursor_left(&payload); i++)
        if (!take_if_absent(&payload))
            value_as_json(out, type->field_names[i], &payload);
    json_close_object(out);
}

void fields_as_text(struct buffer *out, const struct event_type *type, struct cursor payload,
                    const char *separator)
{
    size_t start = out->size;
    for (uint32_t i = 0; i < type->field_count && cursor_left(&payload); i++) {
        if (take_if_absent(&payload))
            continue;
        buffer_text(out, out->size > start ? separator : "");
        text_append_safe(out, type->field_names[i]);
        buffer_byte(out, '=');
        value_as_text(out, &payload);
    }
}
