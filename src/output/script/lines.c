/* All of lines.h but the maps, which are in maps.c. */
#include "output/script/lines.h"

#include "base/json.h"
#include "output/fields.h"
#include "output/script/values_json.h"
#include "script/format.h"

#include <inttypes.h>

static void append_json_count(struct buffer *out, const char *type, const char *key, uint64_t count)
{
    script_json_open_line(out, type);
    buffer_format(out, "{\"%s\": %" PRIu64 "}", key, count);
    json_close_line(out);
}

void lines_attached(struct script_lines *lines, uint64_t probe_count)
{
    if (lines->is_json)
        append_json_count(&lines->out, "attached_probes", "probes", probe_count);
    else
        buffer_format(&lines->out, "Attaching %" PRIu64 " probe%s...\n", probe_count,
                      probe_count == 1 ? "" : "s");
}

void lines_message(struct script_lines *lines, const char *type, const char *text, size_t length)
{
    if (!lines->is_json) {
        buffer_append(&lines->out, text, length);
        return;
    }
    script_json_open_line(&lines->out, type);
    script_json_string(&lines->out, text, length);
    json_close_line(&lines->out);
}

void lines_value(struct script_lines *lines, const struct shown *value)
{
    if (!lines->is_json) {
        shown_append_text(&lines->out, value, lines->is_for_terminal);
        buffer_byte(&lines->out, '\n');
        return;
    }
    script_json_open_line(&lines->out, "value");
    script_json_value(&lines->out, value, 0);
    json_close_line(&lines->out);
}

void lines_field(struct script_lines *lines, struct cursor value)
{
    if (!lines->is_json) {
        value_as_text(&lines->out, &value);
        buffer_byte(&lines->out, '\n');
        return;
    }
    script_json_open_line(&lines->out, "value");
    value_as_json(&lines->out, NULL, &value);
    json_close_line(&lines->out);
}

void lines_lost(struct script_lines *lines, uint64_t count)
{
    if (lines->is_json)
        append_json_count(&lines->out, "lost_events", "events", count);
    else
        buffer_format(&lines->out, "Lost %" PRIu64 " events\n", count);
}

void lines_ending(struct script_lines *lines)
{
    buffer_text(&lines->out, "\n\n");
}
