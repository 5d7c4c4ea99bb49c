#include "output/trace/scheduler_text.h"

#include "base/text.h"

/* A bit for each letter, and the next one for a thread that was preempted. */
#define STATE_LETTERS "SDTtXZPI"

static void append_state(struct buffer *out, uint64_t state)
{
    size_t start = out->size, bit = 0;
    for (; bit < strlen(STATE_LETTERS); bit++) {
        if (state >> bit & 1)
            buffer_format(out, "%s%c", out->size > start ? "|" : "", STATE_LETTERS[bit]);
    }
    if (out->size == start)
        buffer_byte(out, 'R');
    if (state >> bit & 1)
        buffer_byte(out, '+');
    buffer_text(out, " ==>");
}

bool scheduler_fields_as_text(struct buffer *out, const struct event_type *type,
                              struct cursor payload)
{
    if (strncmp(type->name, "sched:", strlen("sched:")) != 0)
        return false;
    for (uint32_t i = 0; i < type->field_count && cursor_left(&payload); i++) {
        buffer_text(out, i ? " " : "");
        text_append_safe(out, type->field_names[i]);
        buffer_byte(out, '=');
        struct cursor peek = payload;
        struct value value = value_read(&peek);
        if (value.kind == VALUE_STRING) {
            SCOPED_FREE char *text = text_copy_part(value.text, value.length);
            text_append_safe(out, text);
        } else if (value.kind == VALUE_SIGNED && strcmp(type->field_names[i], "prev_state") == 0) {
            append_state(out, value.number);
        } else {
            value_as_text(out, &payload);
            continue;
        }
        payload = peek;
    }
    return true;
}
