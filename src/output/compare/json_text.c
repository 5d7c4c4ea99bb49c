#include "output/compare/json_text.h"

#include "base/memory.h"
#include "base/text.h"

#include <json-c/json_tokener.h>
#include <math.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MOST_DEPTH 64
#define PART_SIZE 65536
#define QUOTED_COLUMNS 40

struct json_object *saved_member(struct json_object *object, const char *key)
{
    struct json_object *member = NULL;
    json_object_object_get_ex(object, key, &member);
    return member;
}

const char *saved_text(struct json_object *object, const char *key)
{
    struct json_object *member = saved_member(object, key);
    return json_object_is_type(member, json_type_string) ? json_object_get_string(member) : NULL;
}

bool saved_number(struct json_object *value, long double *out)
{
    if (json_object_is_type(value, json_type_double)) {
        *out = json_object_get_double(value);
        return isfinite(*out);
    }
    if (!json_object_is_type(value, json_type_int))
        return false;
    int64_t number = json_object_get_int64(value);
    *out = number < 0 ? (long double)number : (long double)json_object_get_uint64(value);
    return true;
}

size_t saved_length(struct json_object *list)
{
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

static struct sonde_error *visit_value(struct json_text *text, struct json_object *value)
{
    if (json_object_is_type(value, json_type_object))
        return text->visit(text->data, value);
    if (!json_object_is_type(value, json_type_array))
        return error_new("a list holds something other than the objects that sonde prints");
    for (size_t i = 0; i < saved_length(value); i++)
        TRY(visit_value(text, json_object_array_get_idx(value, i)));
    return NULL;
}

static struct sonde_error *foreign_text(const struct json_text *text, const char *at, size_t size)
{
    const char *newline = memchr(at, '\n', size);
    SCOPED_FREE char *line = text_copy_part(at, newline ? (size_t)(newline - at) : size);
    line[strcspn(line, "\r")] = 0;
    SCOPED_BUFFER shown = {0};
    text_append_clipped(&shown, line, QUOTED_COLUMNS);
    struct sonde_error *error = error_new("%s is not a recording, and its line %zu is not JSON: %s",
                                          text->name, text->newlines + 1, buffer_string(&shown));
    if (strncmp(line, "<<<<<<<", strlen("<<<<<<<")) == 0)
        return error_hint(error, "That is the mark of a merge conflict.");
    return error_hint(error, "`sonde stat --json -o FILE` keeps the JSON apart from other output.");
}

static bool is_utf16(const char *at, size_t size)
{
    return size >= 2 && (memcmp(at, "\xff\xfe", 2) == 0 || memcmp(at, "\xfe\xff", 2) == 0 ||
                         (!at[0] != !at[1] && strchr("{[", at[0] | at[1])));
}

/* Gives the tokener the start or the rest of a value, and says how much of the text it took. */
static struct sonde_error *take_value(struct json_text *text, const char *at, size_t size,
                                      size_t *taken)
{
    struct json_object *value = json_tokener_parse_ex(text->tokener, at, (int)size);
    enum json_tokener_error fault = json_tokener_get_error(text->tokener);
    *taken = MIN(json_tokener_get_parse_end(text->tokener), size);
    for (size_t i = 0; i < *taken; i++)
        text->newlines += at[i] == '\n';
    if (fault == json_tokener_continue)
        return NULL;
    if (fault != json_tokener_success)
        return error_new("%s, line %zu: the JSON is damaged: %s", text->name, text->newlines + 1,
                         json_tokener_error_desc(fault));
    struct sonde_error *error =
        error_prefix(visit_value(text, value), "%s, line %zu", text->name, text->value_line);
    json_object_put(value);
    json_tokener_reset(text->tokener);
    text->value_line = 0;
    return error;
}

static struct sonde_error *take_part(struct json_text *text, const char *at, size_t size)
{
    if (!text->tokener) {
        if (!(text->tokener = json_tokener_new_ex(MOST_DEPTH)))
            memory_is_exhausted();
        if (is_utf16(at, size))
            return error_hint(error_new("%s is in UTF-16, as PowerShell's > writes it", text->name),
                              "Write it with -o FILE, or convert it: iconv -f UTF-16 -t UTF-8");
    }
    const size_t mark = strlen(BYTE_ORDER_MARK);
    for (size_t taken = 0; size; at += taken, size -= taken) {
        if (!text->value_line && (*at == '{' || *at == '['))
            text->value_line = text->newlines + 1;
        taken = 1;
        if (text->value_line)
            TRY(take_value(text, at, MIN(size, PART_SIZE), &taken));
        else if (size >= mark && memcmp(at, BYTE_ORDER_MARK, mark) == 0)
            taken = mark;
        else if (*at && strchr(" \t\r\n", *at))
            text->newlines += *at == '\n';
        else
            return foreign_text(text, at, size);
    }
    return NULL;
}

static ssize_t take_write(void *cookie, const char *bytes, size_t size)
{
    struct json_text *text = cookie;
    if (!text->error)
        text->error = take_part(text, bytes, size);
    return (ssize_t)size;
}

FILE *json_text_open_sink(struct json_text *text)
{
    FILE *file = fopencookie(text, "w", (cookie_io_functions_t){.write = take_write});
    if (!file)
        memory_is_exhausted();
    return file;
}

void json_text_read_file(struct json_text *text, FILE *file)
{
    SCOPED_FREE char *part = NEW_ARRAY(char, PART_SIZE);
    for (size_t size; !text->error && (size = fread(part, 1, PART_SIZE, file));)
        text->error = take_part(text, part, size);
    if (!text->error && ferror(file))
        text->error = error_from_errno("cannot read %s", text->name);
}

struct sonde_error *json_text_finish(struct json_text *text)
{
    if (text->tokener)
        json_tokener_free(TAKE(text->tokener));
    if (!text->error && text->value_line)
        return error_new("%s is cut short: the JSON that begins on line %zu has no end", text->name,
                         text->value_line);
    return TAKE(text->error);
}
