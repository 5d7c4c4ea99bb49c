#include "analysis/grouping.h"

#include "base/text.h"
#include "runtime/text_shape.h"
#include "stream/languages.h"
#include "stream/names.h"
#include "stream/system_calls.h"

#define MOST_FIELDS_LISTED 30

static const char *const built_in_names[] = {
    [FIELD_PID] = "pid",         [FIELD_TID] = "tid",       [FIELD_COMM] = "comm",
    [FIELD_CPU] = "cpu",         [FIELD_STACK] = "stack",   [FIELD_DURATION] = "duration",
    [FIELD_PERIOD] = "period",   [FIELD_OBJECT] = "object", [FIELD_LINE] = "line",
    [FIELD_ADDRESS] = "address",
};

enum field_source field_built_in(const char *name)
{
    static const char prefix[] = "common_";
    if (strncmp(name, prefix, strlen(prefix)) == 0)
        name += strlen(prefix);
    for (size_t source = FIELD_PID; source < COUNT_OF(built_in_names); source++)
        if (strcmp(name, built_in_names[source]) == 0)
            return (enum field_source)source;
    return FIELD_MISSING;
}

static size_t add_names(struct grouping *grouping, const char *const *names, size_t unique_from)
{
    for (; names && *names; names++) {
        size_t at = unique_from;
        while (at < grouping->names.count && strcmp(grouping->names.items[at], *names) != 0)
            at++;
        if (at == grouping->names.count)
            VECTOR_PUSH(&grouping->names, *names);
    }
    return grouping->names.count - unique_from;
}

void grouping_init(struct grouping *grouping, const struct catalog *catalog,
                   const struct grouping_fields *fields)
{
    *grouping = (struct grouping){.catalog = catalog};
    grouping->joins_points = add_names(grouping, fields->per, 0) > 0;
    grouping->key_count = add_names(grouping, fields->by, 0);
    grouping->sum_count = add_names(grouping, fields->sums, grouping->key_count);
    grouping->has_histogram = fields->histogram != NULL;
    if (fields->histogram)
        VECTOR_PUSH(&grouping->names, fields->histogram);
}

void grouping_free(struct grouping *grouping)
{
    VECTOR_EACH (uses, &grouping->uses)
        free(*uses);
    VECTOR_FREE(&grouping->uses);
    VECTOR_FREE(&grouping->names);
}

static struct field_use find_field(const struct event_type *type, const char *name)
{
    uint32_t index;
    SCOPED_FREE char *shaped = field_inside_shape(name);
    /* Some system calls have an argument called pid or stack, which `$pid` and `$stack` name. */
    bool is_built_in = type_is_system_call(type) && field_built_in(name) != FIELD_MISSING;
    if (!is_built_in && type_find_field(type, shaped ? shaped : name, &index))
        return (struct field_use){FIELD_PAYLOAD, index, shaped != NULL};
    enum field_source source = field_built_in(name);
    if ((source == FIELD_DURATION && type->role != ROLE_CALL) ||
        (source == FIELD_PERIOD && type->role != ROLE_COUNTER))
        source = FIELD_MISSING;
    return (struct field_use){.source = source};
}

const struct field_use *grouping_uses(struct grouping *grouping, uint32_t type)
{
    VECTOR_EXTEND(&grouping->uses, (size_t)type + 1);
    struct field_use **uses = &grouping->uses.items[type];
    if (UNLIKELY(!*uses)) {
        *uses = NEW_ARRAY(struct field_use, grouping->names.count);
        for (size_t i = 0; i < grouping->names.count; i++)
            (*uses)[i] =
                find_field(catalog_type(grouping->catalog, type), grouping->names.items[i]);
    }
    return *uses;
}

/* The shape is made in the buffer's spare room, beyond where it will then be written. */
static void append_shape(struct value value, struct buffer *out)
{
    const size_t header = 1 + VARINT_MAX_SIZE;
    char *shape = (char *)buffer_reserve(out, header + 2 * value.length) + header + value.length;
    value_write_text(out, value.kind, shape, text_shape(shape, value.text, value.length));
}

static bool append_payload_value(const struct event *event, struct field_use use,
                                 struct buffer *out)
{
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    for (uint32_t i = 0; i < use.index; i++)
        value_skip(&payload);
    const uint8_t *start = payload.at;
    value_skip(&payload);
    if (payload.failed || payload.at == start)
        return false;
    struct cursor value = cursor_over(start, (size_t)(payload.at - start));
    if (use.is_shaped && (*start == VALUE_STRING || *start == VALUE_CUT_STRING))
        append_shape(value_read(&value), out);
    else
        buffer_append(out, start, cursor_left(&value));
    return true;
}

static bool append_object(const struct catalog *catalog, const struct event *event,
                          struct buffer *out)
{
    uint32_t object = catalog_point(catalog, event->point)->object;
    if (!object)
        object = catalog_frame(catalog, event->frame)->object;
    const char *path = catalog_object(catalog, object)->path;
    if (path)
        value_write_text(out, VALUE_NAME, path, strlen(path));
    return path != NULL;
}

static bool append_line(const struct catalog *catalog, const struct event *event,
                        struct buffer *out)
{
    const struct point *point = catalog_point(catalog, event->point);
    /* Whoever wrote a Python program wants its lines, also for the time in the C that they call. */
    uint32_t id = event->kind == EVENT_SAMPLE ? stack_language_frame(catalog, event->stack) : 0;
    id = id ? id : event->frame;
    const struct frame *frame = catalog_frame(catalog, id);
    const char *file = id ? frame->file : point->file;
    if (!file)
        return false;
    SCOPED_BUFFER text = {0};
    buffer_text(&text, path_file_name(file));
    buffer_byte(&text, ':');
    text_append_unsigned(&text, id ? frame->line : point->line);
    value_write_text(out, VALUE_NAME, (const char *)text.data, text.size);
    return true;
}

static bool append_number_if(bool present, enum value_kind kind, uint64_t number,
                             struct buffer *out)
{
    if (present)
        value_write_number(out, kind, number);
    return present;
}

/* A sample's point has only the start of its function. */
static bool append_address(const struct catalog *catalog, const struct event *event,
                           struct buffer *out)
{
    const struct point *point = catalog_point(catalog, event->point);
    if (event->frame)
        return append_number_if(true, VALUE_HEX,
                                catalog_frame(catalog, event->frame)->address.value, out);
    return append_number_if(point->object && event->kind != EVENT_SAMPLE, VALUE_HEX,
                            point->address.value, out);
}

static bool append_if_present(const struct catalog *catalog, struct field_use use,
                              const struct event *event, struct buffer *out)
{
    const struct context *context = catalog_context(catalog, event->context);
    switch (use.source) {
    case FIELD_PAYLOAD:
        return append_payload_value(event, use, out);
    case FIELD_PID:
        return append_number_if(event->context, VALUE_SIGNED, (uint64_t)context->pid, out);
    case FIELD_TID:
        return append_number_if(event->context, VALUE_SIGNED, (uint64_t)context->tid, out);
    case FIELD_COMM:
        return append_number_if(event->context, VALUE_UNSIGNED, event->context, out);
    case FIELD_CPU:
        return append_number_if(event->cpu != EVENT_NO_CPU, VALUE_SIGNED, (uint64_t)event->cpu,
                                out);
    case FIELD_STACK:
        return append_number_if(event->stack, VALUE_UNSIGNED, event->stack, out);
    case FIELD_DURATION:
        return append_number_if(event->kind == EVENT_EXIT, VALUE_UNSIGNED, event->value, out);
    case FIELD_PERIOD:
        return append_number_if(event->kind == EVENT_SAMPLE, VALUE_UNSIGNED, event->value, out);
    case FIELD_OBJECT:
        return append_object(catalog, event, out);
    case FIELD_LINE:
        return append_line(catalog, event, out);
    case FIELD_ADDRESS:
        return append_address(catalog, event, out);
    default:
        return false;
    }
}

void grouping_append_value(const struct grouping *grouping, struct field_use use,
                           const struct event *event, struct buffer *out)
{
    if (!append_if_present(grouping->catalog, use, event, out))
        buffer_byte(out, VALUE_ABSENT);
}

static struct sonde_error *unknown_field(const struct catalog *catalog, const char *name)
{
    if (field_built_in(name) == FIELD_DURATION)
        return error_hint(error_new("none of these events has a duration"),
                          "A probe measures one with %%call, as in -P 'FUNC%%call'.");
    SCOPED_FREE char *shaped = field_inside_shape(name);
    if (shaped && field_built_in(shaped) != FIELD_MISSING)
        return error_new("shape() takes an argument of a probe or a field of an event, not %s",
                         shaped);
    SCOPED_BUFFER list = {0};
    struct map listed = {0};
    for (uint32_t id = 1; id < catalog_type_end(catalog); id++) {
        const struct event_type *type = catalog_type(catalog, id);
        for (uint32_t i = 0; i < type->field_count && listed.count < MOST_FIELDS_LISTED; i++) {
            if (!map_get(&listed, (uintptr_t)type->field_names[i]))
                buffer_format(&list, "%s, ", type->field_names[i]);
            map_put(&listed, (uintptr_t)type->field_names[i], 1);
        }
    }
    map_free(&listed);
    return error_hint(error_new("no event has a field '%s'", shaped ? shaped : name),
                      "The fields are: %spid, tid, comm, cpu, stack, object, line, address.",
                      buffer_string(&list));
}

struct sonde_error *grouping_check(struct grouping *grouping)
{
    uint32_t type_end = catalog_type_end(grouping->catalog);
    for (size_t i = 0; i < grouping->names.count && type_end > 1; i++) {
        uint32_t type = 1;
        while (type < type_end && grouping_uses(grouping, type)[i].source == FIELD_MISSING)
            type++;
        if (type == type_end)
            return unknown_field(grouping->catalog, grouping->names.items[i]);
    }
    return NULL;
}
