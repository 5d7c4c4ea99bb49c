#include "output/trace/system_call_text.h"

#include "base/text.h"
#include "output/fields.h"

#include <fcntl.h>

static bool is_path_of(const char *name, const char *descriptor)
{
    size_t length = strlen(descriptor);
    return strncmp(name, descriptor, length) == 0 &&
           strcmp(name + length, DESCRIPTOR_PATH_SUFFIX) == 0;
}

/* The working directory would be on most lines, and is in the JSON. */
static void append_path(struct buffer *out, struct value descriptor, struct value path)
{
    if (path.kind != VALUE_STRING || (int)descriptor.number == AT_FDCWD)
        return;
    buffer_byte(out, '<');
    text_append_safe_part(out, path.text, path.length);
    buffer_byte(out, '>');
}

void system_call_arguments_as_text(struct buffer *out, const struct event_type *type,
                                   struct cursor payload, uint64_t wanted, const char *separator)
{
    const size_t start = out->size;
    for (uint32_t i = 0; i < type->field_count && cursor_left(&payload); i++) {
        const char *name = type->field_names[i];
        struct cursor value = payload;
        value_skip(&payload);
        const bool has_path =
            i + 1 < type->field_count && is_path_of(type->field_names[i + 1], name);
        if (i >= SYSTEM_CALL_FIRST_ARGUMENT && *value.at != VALUE_ABSENT && wanted >> i % 64 & 1) {
            buffer_text(out, out->size > start ? separator : "");
            text_append_safe(out, name);
            buffer_byte(out, '=');
            value_as_text(out, &(struct cursor){value.at, value.end, false});
            if (has_path)
                append_path(out, value_read(&value),
                            value_read(&(struct cursor){payload.at, payload.end, false}));
        }
        if (has_path) {
            value_skip(&payload);
            i++;
        }
    }
}

void system_call_result_as_text(struct buffer *out, struct cursor payload)
{
    const struct value error = value_read(&payload);
    buffer_text(out, " = ");
    if (!cursor_left(&payload) || *payload.at == VALUE_ABSENT)
        return buffer_byte(out, '?');
    value_as_text(out, &payload);
    if (error.kind != VALUE_NAME)
        return;
    buffer_byte(out, ' ');
    text_append_safe_part(out, error.text, error.length);
    const char *meaning = strerrordesc_np((int)error.number);
    if (meaning)
        buffer_format(out, " (%s)", meaning);
}
