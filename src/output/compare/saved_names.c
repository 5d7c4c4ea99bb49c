#include "output/compare/saved_names.h"

#include "base/text.h"
#include "output/compare/json_text.h"
#include "stream/names.h"

#include <json-c/linkhash.h>
#include <math.h>

static void append_stack(struct buffer *out, struct json_object *stack)
{
    for (size_t i = 0; i < saved_length(stack); i++) {
        const char *symbol = saved_text(json_object_array_get_idx(stack, i), "symbol");
        buffer_text(out, i ? " ← " : "");
        text_append_safe(out, symbol ? symbol : "?");
    }
    buffer_text(out, saved_length(stack) ? "" : "[no stack]");
}

/* As `parse` and `parse%call` are. */
static bool is_named_after(const char *event, const char *symbol)
{
    size_t length = strlen(symbol);
    return strncmp(event, symbol, length) == 0 && (!event[length] || event[length] == '%');
}

/* An address is another in each run, so the locks of one kind that have no name are one row. */
static void append_lock(struct buffer *out, struct json_object *line)
{
    const char *name = saved_text(line, "name"), *kind = saved_text(line, "kind");
    SCOPED_FREE char *unnamed = text_format("[unnamed %s]", kind ? kind : "lock");
    text_append_safe(out, name ? name : unnamed);
}

void append_saved_name(struct buffer *out, struct json_object *line)
{
    const char *event = saved_text(line, "event"), *symbol = saved_text(line, "symbol");
    const char *label = saved_text(line, "label");
    if (saved_member(line, "stack")) {
        append_stack(out, saved_member(line, "stack"));
        return;
    }
    if (strcmp(saved_text(line, "type"), "lock") == 0) {
        append_lock(out, line);
        return;
    }
    if (!event)
        return;
    text_append_safe(out, event);
    if (label) {
        buffer_text(out, " [");
        text_append_safe(out, label);
        buffer_byte(out, ']');
    }
    /* The address at which a span begins in stripped code is another in each build. */
    if (symbol && !is_named_after(event, symbol) &&
        (saved_member(line, "period") || !strstr(symbol, "[+0x"))) {
        buffer_text(out, " in ");
        text_append_safe(out, symbol);
    }
}

static int compare_keys(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

static void append_value(struct buffer *out, struct json_object *value);

static void append_field(struct buffer *out, const char *name, struct json_object *value)
{
    const char *bare = name + (strncmp(name, "common_", 7) == 0 ? 7 : 0);
    if (strcmp(bare, "stack") == 0 &&
        saved_member(saved_length(value) ? json_object_array_get_idx(value, 0) : NULL, "symbol"))
        append_stack(out, value);
    else if (strcmp(bare, "object") == 0 && json_object_is_type(value, json_type_string))
        text_append_safe(out, path_file_name(json_object_get_string(value)));
    else
        append_value(out, value);
}

/* In the order of their names, since tools that rewrite JSON may sort them. */
static void append_members(struct buffer *out, struct json_object *object, bool is_key)
{
    SCOPED_VECTOR(const char *) names = {0};
    for (struct lh_entry *entry = json_object_get_object(object)->head; entry; entry = entry->next)
        VECTOR_PUSH(&names, lh_entry_k(entry));
    VECTOR_SORT(&names, compare_keys);
    VECTOR_EACH (name, &names) {
        buffer_text(out, is_key ? " " : name > names.items ? ", " : "");
        text_append_safe(out, *name);
        buffer_byte(out, '=');
        append_field(out, is_key ? *name : "", saved_member(object, *name));
    }
}

static void append_value(struct buffer *out, struct json_object *value)
{
    long double number;
    if (json_object_is_type(value, json_type_object)) {
        buffer_byte(out, '{');
        append_members(out, value, false);
        buffer_byte(out, '}');
    } else if (json_object_is_type(value, json_type_array)) {
        buffer_byte(out, '[');
        for (size_t i = 0; i < saved_length(value); i++) {
            buffer_text(out, i ? ", " : "");
            append_value(out, json_object_array_get_idx(value, i));
        }
        buffer_byte(out, ']');
    } else if (json_object_is_type(value, json_type_string)) {
        text_append_quoted(out, json_object_get_string(value),
                           (size_t)json_object_get_string_len(value), '"');
    } else if (!saved_number(value, &number)) {
        buffer_text(out, json_object_to_json_string(value));
    } else if (fabsl(number) <= 0x1p64L && number == truncl(number)) {
        text_append_wide(out, (__int128_t)number);
    } else {
        text_append_real(out, (double)number, false);
    }
}

void append_saved_key(struct buffer *out, struct json_object *line)
{
    if (json_object_is_type(saved_member(line, "key"), json_type_object))
        append_members(out, saved_member(line, "key"), true);
}

/* Owned by the value. */
static const char *as_json(struct json_object *value)
{
    return json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
}

void saved_identity_as_json(struct buffer *out, struct json_object *line)
{
    static const char *const keys[] = {"lock", "name", "symbol", "object", "address",
                                       "file", "line", "label",  "key",    "stack"};
    struct json_object *event = saved_member(line, saved_member(line, "event") ? "event" : "type");
    buffer_format(out, "\"event\":%s", as_json(event));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (saved_member(line, keys[i]))
            buffer_format(out, ",\"%s\":%s", keys[i], as_json(saved_member(line, keys[i])));
}
