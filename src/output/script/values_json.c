#include "output/script/values_json.h"

#include "base/json.h"
#include "script/format.h"
#include "script/shown_text.h"

#include <math.h>

#define DELETE 0x7f

void script_json_open_line(struct buffer *out, const char *type)
{
    buffer_text(out, "{\"type\": \"");
    buffer_text(out, type);
    buffer_text(out, "\", \"data\": ");
}

/* DELETE is the one character of ASCII that json_escape escapes and bpftrace does not. */
void script_json_string(struct buffer *out, const char *text, size_t length)
{
    buffer_byte(out, '"');
    for (size_t at = 0; at < length;) {
        const char *found = memchr(text + at, DELETE, length - at);
        size_t end = found ? (size_t)(found - text) : length;
        json_escape(out, text + at, end - at);
        if (found)
            buffer_byte(out, DELETE);
        at = end + 1;
    }
    buffer_byte(out, '"');
}

static void append_list(struct buffer *out, const struct shown *value, uint64_t divisor)
{
    buffer_byte(out, '[');
    for (size_t i = 0; i < value->count; i++) {
        buffer_text(out, i ? "," : "");
        script_json_value(out, &value->members[i], divisor);
    }
    buffer_byte(out, ']');
}

static void append_struct(struct buffer *out, const struct shown *value, uint64_t divisor)
{
    buffer_text(out, "{ ");
    for (size_t i = 0; i < value->count; i++) {
        const char *name = value->members[i].name;
        buffer_text(out, i ? ", " : "");
        script_json_string(out, name, name ? strlen(name) : 0);
        buffer_text(out, ": ");
        script_json_value(out, &value->members[i], divisor);
    }
    buffer_text(out, " }");
}

void script_json_value(struct buffer *out, const struct shown *value, uint64_t divisor)
{
    if (value->kind == SHOWN_REAL && !isfinite(value->real)) {
        json_real(out, NULL, value->real);
    } else if (shown_is_number(value)) {
        shown_append_styled(out, value, (struct shown_style){.divisor = divisor});
    } else if (value->kind == SHOWN_TUPLE || value->kind == SHOWN_ARRAY) {
        append_list(out, value, divisor);
    } else if (value->kind == SHOWN_STRUCT) {
        append_struct(out, value, divisor);
    } else if (value->kind == SHOWN_STRING || value->kind == SHOWN_NAME) {
        script_json_string(out, value->text, value->length);
    } else {
        SCOPED_BUFFER text = {0};
        shown_append_text(&text, value, false);
        script_json_string(out, buffer_string(&text), text.size);
    }
}
