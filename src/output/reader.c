/* Unpacks a stream's events for programs that know only the public headers. */
#include "base/text.h"
#include "output/fields.h"
#include "stream/names.h"
#include "stream/stream.h"

#include <sonde/event.h>

typedef VECTOR(const char *) name_cache;

struct sonde_reader {
    struct sonde_stream *stream;
    struct batch batch;
    size_t events_given, totals_given;

    struct sonde_event event;
    VECTOR(struct sonde_field) fields;
    VECTOR(size_t) text_offsets; /* of each field's text in `texts`, which moves as it grows */
    struct buffer texts;
    VECTOR(struct sonde_place) stack;

    /* Demangling is too slow to do for every event. */
    name_cache event_names, point_symbols, frame_symbols;
    struct buffer scratch;
};

#define NO_TEXT SIZE_MAX

typedef const char *name_maker(const struct catalog *catalog, uint32_t id, struct buffer *scratch);

static const char *cached_name(struct sonde_reader *reader, name_cache *cache, name_maker *make,
                               uint32_t id)
{
    struct catalog *catalog = reader->stream->catalog;
    VECTOR_EXTEND(cache, (size_t)id + 1);
    if (!cache->items[id])
        cache->items[id] = catalog_string(catalog, make(catalog, id, &reader->scratch));
    return cache->items[id];
}

static const char *frame_name(const struct catalog *catalog, uint32_t frame, struct buffer *scratch)
{
    return frame_symbol_name(catalog, frame, false, scratch);
}

static struct sonde_place place_of_frame(struct sonde_reader *reader, uint32_t id)
{
    const struct catalog *catalog = reader->stream->catalog;
    const struct frame *frame = catalog_frame(catalog, id);
    return (struct sonde_place){
        .symbol = cached_name(reader, &reader->frame_symbols, frame_name, id),
        .object = catalog_object(catalog, frame->object)->path,
        .address = frame->address.value,
        .file = frame->file,
        .line = frame->line,
        .inlined = frame->flags & FRAME_INLINED,
    };
}

/* Starts the event afresh with what its point says. */
static const struct event_type *describe_point(struct sonde_reader *reader, uint32_t id)
{
    const struct catalog *catalog = reader->stream->catalog;
    const struct point *point = catalog_point(catalog, id);
    const struct event_type *type = catalog_type(catalog, point->type);
    reader->event = (struct sonde_event){
        .size = sizeof reader->event,
        .name = cached_name(reader, &reader->event_names, point_event_name, id),
        .unit = type->unit,
        .place.symbol = cached_name(reader, &reader->point_symbols, point_symbol_name, id),
        .place.object = catalog_object(catalog, point->object)->path,
        .place.address = point->address.value,
        .place.file = point->file,
        .place.line = point->line,
        .cpu = -1,
        .approximate = point->approximate,
    };
    return type;
}

static const enum sonde_field_kind field_kinds[VALUE_KIND_COUNT] = {
    [VALUE_ABSENT] = SONDE_FIELD_ABSENT,     [VALUE_NULL] = SONDE_FIELD_TEXT,
    [VALUE_UNSIGNED] = SONDE_FIELD_UNSIGNED, [VALUE_SIGNED] = SONDE_FIELD_SIGNED,
    [VALUE_HEX] = SONDE_FIELD_POINTER,       [VALUE_BOOL] = SONDE_FIELD_UNSIGNED,
    [VALUE_CHAR] = SONDE_FIELD_SIGNED,       [VALUE_FLOAT] = SONDE_FIELD_REAL,
    [VALUE_DOUBLE] = SONDE_FIELD_REAL,       [VALUE_STRING] = SONDE_FIELD_TEXT,
    [VALUE_CUT_STRING] = SONDE_FIELD_TEXT,   [VALUE_NAME] = SONDE_FIELD_TEXT,
    [VALUE_DIGITS] = SONDE_FIELD_JSON,       [VALUE_ARRAY] = SONDE_FIELD_JSON,
    [VALUE_STRUCT] = SONDE_FIELD_JSON,       [VALUE_UNAVAILABLE] = SONDE_FIELD_UNAVAILABLE,
};

static void unpack_field(struct sonde_reader *reader, const char *name, struct cursor *payload)
{
    struct cursor before = *payload;
    struct value value = value_read(payload);
    struct sonde_field field = {name, field_kinds[value.kind], .natural = value.number};
    size_t text_offset = NO_TEXT;
    if (field.kind == SONDE_FIELD_REAL) {
        field.real = value.real;
    } else if (field.kind == SONDE_FIELD_UNAVAILABLE) {
        field.text = unavailable_text((enum unavailable)value.number);
    } else if (field.kind == SONDE_FIELD_JSON) {
        *payload = before;
        reader->scratch.size = 0;
        value_as_json(&reader->scratch, NULL, payload);
        value.text = (const char *)reader->scratch.data;
        value.length = reader->scratch.size;
    }
    if (value.text) {
        text_offset = reader->texts.size;
        buffer_append(&reader->texts, value.text, value.length);
        buffer_text(&reader->texts, value.kind == VALUE_CUT_STRING ? ELLIPSIS : "");
        buffer_byte(&reader->texts, 0);
    }
    VECTOR_PUSH(&reader->fields, field);
    VECTOR_PUSH(&reader->text_offsets, text_offset);
}

static void unpack_fields(struct sonde_reader *reader, const struct event_type *type,
                          struct cursor payload)
{
    reader->fields.count = reader->text_offsets.count = reader->texts.size = 0;
    for (uint32_t i = 0; i < type->field_count; i++)
        unpack_field(reader, type->field_names[i], &payload);
    for (uint32_t i = 0; i < type->field_count; i++) {
        size_t offset = reader->text_offsets.items[i];
        if (offset != NO_TEXT)
            reader->fields.items[i].text = (const char *)reader->texts.data + offset;
    }
    reader->event.fields = reader->fields.items;
    reader->event.field_count = reader->fields.count;
}

static void unpack_stack(struct sonde_reader *reader, uint32_t stack)
{
    reader->stack.count = 0;
    while (stack) {
        const struct stack_node *node = catalog_stack(reader->stream->catalog, stack);
        VECTOR_PUSH(&reader->stack, place_of_frame(reader, node->frame));
        stack = node->caller;
    }
    reader->event.stack = reader->stack.items;
    reader->event.stack_depth = reader->stack.count;
}

static void unpack_event(struct sonde_reader *reader, const struct event *event)
{
    static const enum sonde_event_kind kinds[] = {
        [EVENT_POINT] = SONDE_EVENT_POINT,
        [EVENT_ENTER] = SONDE_EVENT_ENTER,
        [EVENT_EXIT] = SONDE_EVENT_EXIT,
        [EVENT_SAMPLE] = SONDE_EVENT_SAMPLE,
    };
    const struct event_type *type = describe_point(reader, event->point);
    const struct context *context = catalog_context(reader->stream->catalog, event->context);
    reader->event.kind = kinds[event->kind];
    reader->event.time_ns = event->time;
    reader->event.value = event->value;
    reader->event.pid = context->pid;
    reader->event.tid = context->tid;
    reader->event.fiber = context_fiber(context);
    reader->event.track = context_holds_spans(context) ? event->context : 0;
    reader->event.comm = context->comm;
    reader->event.cpu = event->cpu == EVENT_NO_CPU ? -1 : event->cpu;
    reader->event.tail = event->flags & EVENT_TAIL;
    reader->event.unwound = event->flags & EVENT_UNWOUND;
    reader->event.unfinished = event->flags & EVENT_UNFINISHED;
    if (event->frame)
        reader->event.place = place_of_frame(reader, event->frame);
    unpack_fields(reader, type, cursor_over(event->payload, event->payload_size));
    unpack_stack(reader, event->stack);
}

static void unpack_total(struct sonde_reader *reader, const struct total *total)
{
    describe_point(reader, total->point);
    reader->event.kind = SONDE_EVENT_TOTAL;
    reader->event.time_ns = reader->batch.watermark;
    reader->event.value = total_scaled(total);
}

struct sonde_reader *sonde_reader_new(struct sonde_stream *stream)
{
    struct sonde_reader *reader = NEW(struct sonde_reader);
    reader->stream = stream;
    return reader;
}

struct sonde_error *sonde_reader_next(struct sonde_reader *reader, const struct sonde_event **out)
{
    struct batch *batch = &reader->batch;
    *out = NULL;
    while (reader->events_given >= batch->event_count &&
           reader->totals_given >= batch->total_count) {
        if (batch->last)
            return NULL;
        reader->events_given = reader->totals_given = 0;
        TRY(stream_read(reader->stream, batch));
    }
    if (reader->events_given < batch->event_count)
        unpack_event(reader, &batch->events[reader->events_given++]);
    else
        unpack_total(reader, &batch->totals[reader->totals_given++]);
    *out = &reader->event;
    return NULL;
}

void sonde_reader_free(struct sonde_reader *reader)
{
    if (!reader)
        return;
    VECTOR_FREE(&reader->fields);
    VECTOR_FREE(&reader->text_offsets);
    VECTOR_FREE(&reader->stack);
    VECTOR_FREE(&reader->event_names);
    VECTOR_FREE(&reader->point_symbols);
    VECTOR_FREE(&reader->frame_symbols);
    buffer_free(&reader->texts);
    buffer_free(&reader->scratch);
    free(reader);
}

const struct sonde_field *sonde_event_field(const struct sonde_event *event, const char *name)
{
    for (size_t i = 0; i < event->field_count; i++) {
        const struct sonde_field *field = &event->fields[i];
        if (field->kind != SONDE_FIELD_ABSENT && strcmp(field->name, name) == 0)
            return field;
    }
    return NULL;
}
