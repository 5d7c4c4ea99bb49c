#include "source/custom/sink.h"

#include "base/clock.h"
#include "base/sized.h"
#include "stream/tracepoint_names.h"
#include "stream/value.h"

#include <inttypes.h>

struct open_call {
    uint64_t time;
    uint32_t point;
};

typedef VECTOR(struct open_call) call_stack;

struct sonde_sink {
    struct sonde_source source;
    struct catalog *catalog;
    uint64_t watermark;
    uint64_t late_count;

    /* From the text of a description, as the catalog interns it, to an id. */
    struct map types, points, contexts;
    struct buffer description;
    VECTOR(call_stack) open_calls; /* by context */

    VECTOR(struct event) events;
    VECTOR(struct total) totals;
    struct buffer payloads;
};

struct sonde_error *sink_new(const struct sonde_source *source, struct catalog *catalog,
                             struct sonde_sink **out)
{
    struct sonde_source copy;
    TRY(SIZED_COPY(&copy, source));
    if (!copy.read)
        return error_new("a source needs its `size` and a `read` function");
    *out = NEW(struct sonde_sink);
    (*out)->source = copy;
    (*out)->catalog = catalog;
    return NULL;
}

void sink_free(struct sonde_sink *sink)
{
    if (!sink)
        return;
    map_free(&sink->types);
    map_free(&sink->points);
    map_free(&sink->contexts);
    VECTOR_EACH (calls, &sink->open_calls)
        VECTOR_FREE(calls);
    VECTOR_FREE(&sink->open_calls);
    VECTOR_FREE(&sink->events);
    VECTOR_FREE(&sink->totals);
    buffer_free(&sink->description);
    buffer_free(&sink->payloads);
    free(sink);
}

/* Numbers are shifted by one so that a description holds no NUL. */
static void describe_number(struct sonde_sink *sink, uint64_t number)
{
    buffer_varint(&sink->description, number == UINT64_MAX ? number : number + 1);
}

static void describe_text(struct sonde_sink *sink, const char *text)
{
    describe_number(sink, text ? strlen(text) + 1 : 0);
    buffer_text(&sink->description, text ? text : "");
}

/* The same number for the same description. It starts the next one. */
static uint64_t take_description(struct sonde_sink *sink)
{
    const char *interned = catalog_string(sink->catalog, buffer_string(&sink->description));
    sink->description.size = 0;
    return (uintptr_t)interned;
}

static enum type_role role_of(const struct sonde_event *event)
{
    if (event->kind == SONDE_EVENT_ENTER)
        return ROLE_CALL;
    return event->kind == SONDE_EVENT_SAMPLE || event->unit ? ROLE_COUNTER : ROLE_PLAIN;
}

static uint32_t type_of(struct sonde_sink *sink, const struct sonde_event *event)
{
    describe_number(sink, role_of(event));
    describe_text(sink, event->name);
    describe_text(sink, event->unit);
    for (size_t i = 0; i < event->field_count; i++)
        describe_text(sink, event->fields[i].name);
    uint64_t key = take_description(sink);
    uint32_t id = (uint32_t)map_get(&sink->types, key);
    if (id)
        return id;

    SCOPED_FREE const char **names = NEW_ARRAY(const char *, event->field_count + 1);
    for (size_t i = 0; i < event->field_count; i++)
        names[i] = event->fields[i].name;
    struct event_type type = {
        .name = event->name,
        .unit = event->unit,
        .field_names = names,
        .field_count = (uint32_t)event->field_count,
        .role = role_of(event),
    };
    type_mark_system_call(&type);
    id = catalog_add_type(sink->catalog, &type);
    map_put(&sink->types, key, id);
    return id;
}

static uint32_t object_of(struct sonde_sink *sink, const struct sonde_place *place)
{
    return place->object ? catalog_intern_object(sink->catalog, place->object, NULL) : 0;
}

static uint32_t point_of(struct sonde_sink *sink, const struct sonde_event *event)
{
    const struct sonde_place *place = &event->place;
    /* A sample's point is its whole function; its frame has the exact place. */
    bool sampled = event->kind == SONDE_EVENT_SAMPLE;
    struct point point = {
        .address = {sampled && place->symbol ? 0 : place->address},
        .line = sampled ? 0 : place->line,
        .type = type_of(sink, event),
        .implicit = sampled,
    };
    describe_number(sink, point.type);
    describe_number(sink, point.address.value);
    describe_number(sink, point.line);
    describe_text(sink, place->symbol);
    describe_text(sink, place->object);
    describe_text(sink, place->file);
    uint64_t key = take_description(sink);
    uint32_t id = (uint32_t)map_get(&sink->points, key);
    if (id)
        return id;

    point.symbol = catalog_string(sink->catalog, place->symbol);
    point.file = catalog_string(sink->catalog, place->file);
    point.object = object_of(sink, place);
    id = catalog_add_point(sink->catalog, &point);
    map_put(&sink->points, key, id);
    return id;
}

static uint32_t context_of(struct sonde_sink *sink, const struct sonde_event *event)
{
    pid_t pid = event->pid ? event->pid : getpid();
    pid_t tid = event->tid ? event->tid : gettid();
    describe_number(sink, (uint32_t)pid);
    describe_number(sink, (uint32_t)tid);
    describe_number(sink, event->fiber);
    uint64_t key = take_description(sink);
    uint32_t id = (uint32_t)map_get(&sink->contexts, key);
    if (!id) {
        id = catalog_add_context(sink->catalog, pid, tid, event->fiber, 0,
                                 event->comm ? event->comm : "");
        map_put(&sink->contexts, key, id);
        VECTOR_EXTEND(&sink->open_calls, (size_t)id + 1);
    }
    if (event->comm && strcmp(event->comm, catalog_context(sink->catalog, id)->comm) != 0)
        catalog_rename(sink->catalog, id, event->comm);
    return id;
}

static uint32_t frame_of(struct sonde_sink *sink, const struct sonde_place *place)
{
    struct frame frame = {
        .address = {place->address},
        .symbol = place->symbol,
        .file = place->file,
        .line = place->line,
        .object = object_of(sink, place),
        .flags = place->inlined ? FRAME_INLINED : 0,
    };
    return catalog_intern_frame(sink->catalog, &frame);
}

static uint32_t stack_of(struct sonde_sink *sink, const struct sonde_event *event)
{
    uint32_t stack = 0;
    for (size_t i = event->stack_depth; i-- > 0;)
        stack = catalog_intern_stack(sink->catalog, frame_of(sink, &event->stack[i]), stack);
    return stack;
}

static struct value value_of(const struct sonde_field *field)
{
    switch (field->kind) {
    case SONDE_FIELD_SIGNED:
        return (struct value){.kind = VALUE_SIGNED, .number = field->natural};
    case SONDE_FIELD_UNSIGNED:
        return (struct value){.kind = VALUE_UNSIGNED, .number = field->natural};
    case SONDE_FIELD_POINTER:
        return (struct value){.kind = VALUE_HEX, .number = field->natural};
    case SONDE_FIELD_REAL:
        return (struct value){.kind = VALUE_DOUBLE, .real = field->real};
    case SONDE_FIELD_TEXT:
    case SONDE_FIELD_JSON:
        if (!field->text)
            return (struct value){.kind = VALUE_NULL};
        return (struct value){VALUE_STRING, .text = field->text, .length = strlen(field->text)};
    case SONDE_FIELD_UNAVAILABLE:
        for (enum unavailable reason = 0; field->text && reason < UNAVAILABLE_COUNT; reason++)
            if (strcmp(field->text, unavailable_text(reason)) == 0)
                return (struct value){.kind = VALUE_UNAVAILABLE, .number = reason};
        return (struct value){.kind = VALUE_UNAVAILABLE, .number = UNAVAILABLE_FAULT};
    default:
        return (struct value){.kind = VALUE_ABSENT};
    }
}

static uint32_t write_fields(struct sonde_sink *sink, const struct sonde_event *event)
{
    size_t before = sink->payloads.size;
    for (size_t i = 0; i < event->field_count; i++) {
        struct value value = value_of(&event->fields[i]);
        value_write(&sink->payloads, &value);
    }
    return (uint32_t)(sink->payloads.size - before);
}

static struct sonde_error *check(const struct sonde_event *event)
{
    if (event->size < offsetof(struct sonde_event, time_ns) || event->kind > SONDE_EVENT_TOTAL)
        return error_new("an event needs its `size` and a known `kind`");
    if (event->kind == SONDE_EVENT_EXIT)
        return NULL;
    if (!event->name || !*event->name)
        return error_new("an event needs a name");
    for (size_t i = 0; i < event->field_count; i++)
        if (!event->fields[i].name)
            return error_new("field %zu of the event %s needs a name", i, event->name);
    return NULL;
}

static void end_call(struct sonde_sink *sink, struct event *event)
{
    call_stack *calls = &sink->open_calls.items[event->context];
    struct open_call call = calls->items[--calls->count];
    event->kind = EVENT_EXIT;
    event->point = call.point;
    event->value = event->time - call.time;
}

static struct sonde_error *check_exit(const struct sonde_sink *sink, uint32_t context,
                                      const struct sonde_event *event)
{
    const call_stack *calls = &sink->open_calls.items[context];
    if (!calls->count)
        return error_new("an exit needs an open enter in its thread");
    const struct point *point = catalog_point(sink->catalog, VECTOR_LAST(calls)->point);
    const struct event_type *type = catalog_type(sink->catalog, point->type);
    if (event->field_count > type->field_count)
        return error_hint(error_new("the exit of %s has more fields than its enter", type->name),
                          "List them all at the enter, as SONDE_FIELD_ABSENT if not yet known.");
    return NULL;
}

static struct sonde_error *add_event(struct sonde_sink *sink, const struct sonde_event *given)
{
    struct event event = {.context = context_of(sink, given), .cpu = EVENT_NO_CPU};
    if (given->kind == SONDE_EVENT_EXIT)
        TRY(check_exit(sink, event.context, given));

    uint64_t time = given->time_ns ? given->time_ns : clock_now();
    sink->late_count += time < sink->watermark;
    event.time = sink->watermark = MAX(time, sink->watermark);
    if (given->kind == SONDE_EVENT_EXIT)
        end_call(sink, &event);
    else
        event.point = point_of(sink, given);

    if (given->kind == SONDE_EVENT_ENTER) {
        event.kind = EVENT_ENTER;
        VECTOR_PUSH(&sink->open_calls.items[event.context],
                    (struct open_call){event.time, event.point});
    } else if (given->kind == SONDE_EVENT_SAMPLE) {
        event.kind = EVENT_SAMPLE;
        event.value = given->value;
        if (given->place.symbol || given->place.object)
            event.frame = frame_of(sink, &given->place);
    }
    event.stack = stack_of(sink, given);
    event.payload_size = write_fields(sink, given);
    VECTOR_PUSH(&sink->events, event);
    return NULL;
}

struct sonde_error *sonde_sink_add(struct sonde_sink *sink, const struct sonde_event *event)
{
    struct sonde_event copy;
    TRY(SIZED_COPY(&copy, event));
    TRY(check(&copy));
    if (copy.kind != SONDE_EVENT_TOTAL)
        return add_event(sink, &copy);
    VECTOR_PUSH(&sink->totals, (struct total){.point = point_of(sink, &copy), .count = copy.value});
    return NULL;
}

static void finish(struct sonde_sink *sink)
{
    for (uint32_t context = 0; context < sink->open_calls.count; context++) {
        while (sink->open_calls.items[context].count) {
            struct event event = {.time = sink->watermark,
                                  .context = context,
                                  .cpu = EVENT_NO_CPU,
                                  .flags = EVENT_UNFINISHED};
            end_call(sink, &event);
            VECTOR_PUSH(&sink->events, event);
        }
    }
    if (sink->late_count)
        catalog_warn(sink->catalog,
                     "events that the program's own source gave too late were moved in time: "
                     "%" PRIu64,
                     sink->late_count);
}

struct sonde_error *sink_read(struct sonde_sink *sink, uint64_t horizon, bool stopping,
                              struct batch *out)
{
    sink->events.count = sink->totals.count = sink->payloads.size = 0;
    TRY(sink->source.read(sink->source.data, sink, &out->last));
    out->watermark = sink->watermark = MAX(sink->watermark, horizon);
    out->last |= stopping;
    if (out->last)
        finish(sink);

    size_t offset = 0;
    VECTOR_EACH (event, &sink->events) {
        event->payload = event->payload_size ? sink->payloads.data + offset : NULL;
        offset += event->payload_size;
    }
    out->events = sink->events.items;
    out->event_count = sink->events.count;
    out->totals = sink->totals.items;
    out->total_count = sink->totals.count;
    return NULL;
}
