#include "stream/names.h"

#include "base/demangle.h"

#include <inttypes.h>

const char *path_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static const char *name_by_address(const char *object, struct file_address address,
                                   struct buffer *scratch)
{
    scratch->size = 0;
    buffer_format(scratch, "%s[+0x%" PRIx64 "]", object, address.value);
    return buffer_string(scratch);
}

const char *point_symbol_name(const struct catalog *catalog, uint32_t point, struct buffer *scratch)
{
    const struct point *item = catalog_point(catalog, point);
    if (item->symbol)
        return demangle(item->symbol, scratch);
    if (!item->object)
        return NULL;
    const char *path = catalog_object(catalog, item->object)->path;
    return name_by_address(path_file_name(path), item->address, scratch);
}

const char *point_event_name(const struct catalog *catalog, uint32_t point, struct buffer *scratch)
{
    const struct point *item = catalog_point(catalog, point);
    const struct event_type *type = catalog_type(catalog, item->type);
    if (type->naming == NAMING_FIXED)
        return type->name;
    if (type->naming == NAMING_BY_SYMBOL && !type->name[0] && item->symbol)
        return demangle(item->symbol, scratch);
    scratch->size = 0;
    if (type->naming == NAMING_BY_LINE && item->file) {
        buffer_format(scratch, "%s:%" PRIu32, path_file_name(item->file), item->line);
    } else {
        const char *symbol = point_symbol_name(catalog, point, scratch);
        if (symbol && symbol != (const char *)scratch->data) {
            scratch->size = 0;
            buffer_text(scratch, symbol);
        }
    }
    buffer_text(scratch, type->name);
    return buffer_string(scratch);
}

const char *name_with_label(const char *name, const struct event_type *type, struct buffer *scratch)
{
    if (!type->label || strcmp(name, type->label) == 0)
        return name;
    if (name != (const char *)scratch->data) {
        scratch->size = 0;
        buffer_text(scratch, name);
    }
    buffer_format(scratch, " [%s]", type->label);
    return buffer_string(scratch);
}

const char *point_shown_name(const struct catalog *catalog, uint32_t point, struct buffer *scratch)
{
    const struct event_type *type = catalog_type(catalog, catalog_point(catalog, point)->type);
    /* A call that has no place in code, such as a program's, has only its symbol to go by. */
    const char *name = type->role == ROLE_CALL && (type->naming == NAMING_BY_SYMBOL ||
                                                   !catalog_point(catalog, point)->object)
                           ? point_symbol_name(catalog, point, scratch)
                           : NULL;
    return name_with_label(name ? name : point_event_name(catalog, point, scratch), type, scratch);
}

const char *frame_symbol_name(const struct catalog *catalog, uint32_t frame, bool whole_path,
                              struct buffer *scratch)
{
    const struct frame *item = catalog_frame(catalog, frame);
    if (item->flags & FRAME_TRUNCATED)
        return "[truncated]";
    if (item->symbol)
        return demangle(item->symbol, scratch);
    const char *path = item->object ? catalog_object(catalog, item->object)->path : "[unknown]";
    return name_by_address(whole_path ? path : path_file_name(path), item->address, scratch);
}

const char *name_without_core_kind(const char *event)
{
    const char *slash = strchr(event, '/');
    return slash && strncmp(event, "cpu_", strlen("cpu_")) == 0 ? slash : event;
}

const char *frame_home(const struct frame *frame)
{
    return frame->flags & FRAME_AT_HOME ? frame->file : NULL;
}

/* Shells eat $ and %, so a name may be given without. */
static const char *plain_name(const char *name)
{
    name += *name == '$' || *name == '%';
    return strcmp(name, "rv") == 0 ? "retval" : name;
}

bool type_find_field(const struct event_type *type, const char *name, uint32_t *index)
{
    for (*index = 0; *index < type->field_count; ++*index)
        if (strcmp(type->field_names[*index], name) == 0)
            return true;
    for (*index = 0; *index < type->field_count; ++*index)
        if (strcmp(plain_name(type->field_names[*index]), plain_name(name)) == 0)
            return true;
    return false;
}
