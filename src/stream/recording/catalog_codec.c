#include "stream/recording/catalog_codec.h"

#include "stream/recording/chunk.h"
#include "stream/tracepoint_names.h"

/* Each new warning is compared with all before it. */
#define MOST_WARNINGS 16384

/* Keys of properties that describe the next record, so that a reader may ignore them. */
#define NEXT_APPROXIMATE "next:approximate"
#define NEXT_CONDITIONAL "next:conditional"
#define NEXT_ENTERS "next:enters_system_call"
#define NEXT_EXITS "next:exits_system_call"
#define NEXT_LABEL "next:label"
#define NEXT_NAMED "next:named"
#define NEXT_PLACE "next:place"
#define NEXT_RESULT_KEY "next:result_key"
#define NEXT_SPAN "next:span"

/* Addresses are written as differences, from 0 at the start of each chunk. */
struct encoder {
    const struct catalog *catalog;
    struct buffer *out;
    uint64_t address;
};

struct decoder {
    struct catalog *catalog;
    struct pool *names;
    struct cursor in;
    uint64_t address;
    struct {
        const char *approximate, *conditional, *enters, *exits, *label, *named, *place;
        const char *result_key, *span;
    } next;
};

static void put_number(struct encoder *encoder, uint64_t number)
{
    buffer_varint(encoder->out, number);
}

static uint32_t take_below(struct decoder *decoder, uint64_t end)
{
    uint64_t number = cursor_varint(&decoder->in);
    if (number >= end)
        cursor_fail(&decoder->in);
    return decoder->in.failed ? 0 : (uint32_t)number;
}

static uint32_t take_number(struct decoder *decoder)
{
    return take_below(decoder, 1ULL << 32);
}

static uint32_t take_id(struct decoder *decoder, uint32_t end)
{
    uint32_t id = take_below(decoder, end);
    if (!id)
        cursor_fail(&decoder->in);
    return id;
}

static void put_text(struct encoder *encoder, const char *text)
{
    buffer_append(encoder->out, text ? text : "", text ? strlen(text) + 1 : 1);
}

static const char *take_text(struct decoder *decoder)
{
    return cursor_string(&decoder->in);
}

static const char *take_optional_text(struct decoder *decoder)
{
    const char *text = take_text(decoder);
    return *text ? text : NULL;
}

static void put_address(struct encoder *encoder, struct file_address address)
{
    put_number(encoder, zigzag_encode((int64_t)(address.value - encoder->address)));
    encoder->address = address.value;
}

static struct file_address take_address(struct decoder *decoder)
{
    decoder->address += (uint64_t)zigzag_decode(cursor_varint(&decoder->in));
    return FILE_ADDRESS(decoder->address);
}

static void put_property(struct encoder *encoder, uint32_t id)
{
    put_text(encoder, catalog_property(encoder->catalog, id)->key);
    put_text(encoder, catalog_property(encoder->catalog, id)->value);
}

static bool take_property(struct decoder *decoder)
{
    const char *key = take_text(decoder);
    const char *value = take_text(decoder);
    if (strcmp(key, NEXT_APPROXIMATE) == 0)
        decoder->next.approximate = value;
    else if (strcmp(key, NEXT_CONDITIONAL) == 0)
        decoder->next.conditional = value;
    else if (strcmp(key, NEXT_ENTERS) == 0)
        decoder->next.enters = value;
    else if (strcmp(key, NEXT_EXITS) == 0)
        decoder->next.exits = value;
    else if (strcmp(key, NEXT_LABEL) == 0)
        decoder->next.label = value;
    else if (strcmp(key, NEXT_NAMED) == 0)
        decoder->next.named = value;
    else if (strcmp(key, NEXT_PLACE) == 0)
        decoder->next.place = value;
    else if (strcmp(key, NEXT_RESULT_KEY) == 0)
        decoder->next.result_key = value;
    else if (strcmp(key, NEXT_SPAN) == 0)
        decoder->next.span = value;
    else if (!decoder->in.failed)
        catalog_set_property(decoder->catalog, key, value);
    return true;
}

static void describe_next(struct encoder *encoder, const char *key, const char *value)
{
    if (!value)
        return;
    buffer_byte(encoder->out, TABLE_PROPERTIES);
    put_text(encoder, key);
    put_text(encoder, value);
}

static void put_warning(struct encoder *encoder, uint32_t id)
{
    put_text(encoder, *catalog_warning(encoder->catalog, id));
}

static bool take_warning(struct decoder *decoder)
{
    const char *text = take_text(decoder);
    if (catalog_warning_end(decoder->catalog) >= MOST_WARNINGS)
        text = "the recording has more warnings than these";
    if (!decoder->in.failed && catalog_warning_end(decoder->catalog) <= MOST_WARNINGS)
        catalog_warn(decoder->catalog, "%s", text);
    return true;
}

static void introduce_type(struct encoder *encoder, uint32_t id)
{
    const struct event_type *type = catalog_type(encoder->catalog, id);
    describe_next(encoder, NEXT_CONDITIONAL, type->has_condition ? "1" : NULL);
    describe_next(encoder, type->ends_system_call ? NEXT_EXITS : NEXT_ENTERS, type->system_call);
    describe_next(encoder, NEXT_LABEL, type->label);
    describe_next(encoder, NEXT_NAMED, type->is_named ? "1" : NULL);
    describe_next(encoder, NEXT_PLACE, type->place);
    describe_next(encoder, NEXT_RESULT_KEY, type->has_result_as_key ? "1" : NULL);
    describe_next(encoder, NEXT_SPAN, type->span);
}

static void put_type(struct encoder *encoder, uint32_t id)
{
    const struct event_type *type = catalog_type(encoder->catalog, id);
    put_text(encoder, type->name);
    put_text(encoder, type->unit);
    put_number(encoder, type->role);
    put_number(encoder, type->naming);
    put_number(encoder, type->field_count);
    for (uint32_t i = 0; i < type->field_count; i++)
        put_text(encoder, type->field_names[i]);
}

/* A recording that lacks these properties tells of system calls only by the kernel's names. */
static void take_system_call(struct decoder *decoder, struct event_type *type)
{
    const char *enters = TAKE(decoder->next.enters), *exits = TAKE(decoder->next.exits);
    if (type->role != ROLE_PLAIN)
        return;
    type->system_call = exits ? exits : enters;
    type->ends_system_call = exits != NULL;
    if (!type->system_call)
        type_mark_system_call(type);
}

static bool take_type(struct decoder *decoder)
{
    struct event_type type = {.name = take_text(decoder)};
    type.unit = take_optional_text(decoder);
    type.role = (uint8_t)take_below(decoder, ROLE_COUNT);
    type.naming = (uint8_t)take_below(decoder, NAMING_COUNT);
    type.field_count = take_below(decoder, cursor_left(&decoder->in));
    SCOPED_FREE const char **names = NEW_ARRAY(const char *, type.field_count);
    for (uint32_t i = 0; i < type.field_count; i++)
        names[i] = take_text(decoder);
    type.field_names = names;
    type.has_condition = TAKE(decoder->next.conditional) != NULL;
    type.label = TAKE(decoder->next.label);
    type.is_named = TAKE(decoder->next.named) != NULL;
    type.place = TAKE(decoder->next.place);
    type.has_result_as_key = TAKE(decoder->next.result_key) != NULL;
    type.span = TAKE(decoder->next.span);
    take_system_call(decoder, &type);
    return !decoder->in.failed && catalog_add_type(decoder->catalog, &type);
}

static void put_object(struct encoder *encoder, uint32_t id)
{
    put_text(encoder, catalog_object(encoder->catalog, id)->path);
    put_text(encoder, catalog_object(encoder->catalog, id)->build_id);
}

static bool take_object(struct decoder *decoder)
{
    uint32_t id = catalog_object_end(decoder->catalog);
    const char *path = take_text(decoder);
    const char *build_id = take_optional_text(decoder);
    return !decoder->in.failed && catalog_intern_object(decoder->catalog, path, build_id) == id;
}

static void introduce_point(struct encoder *encoder, uint32_t id)
{
    if (catalog_point(encoder->catalog, id)->approximate)
        describe_next(encoder, NEXT_APPROXIMATE, "1");
}

static void put_point(struct encoder *encoder, uint32_t id)
{
    const struct point *point = catalog_point(encoder->catalog, id);
    put_number(encoder, point->type);
    put_number(encoder, point->object);
    put_number(encoder, point->implicit);
    put_address(encoder, point->address);
    put_text(encoder, point->symbol);
    put_text(encoder, point->file);
    put_number(encoder, point->line);
}

static bool take_point(struct decoder *decoder)
{
    struct point point = {.type = take_id(decoder, catalog_type_end(decoder->catalog))};
    point.object = take_below(decoder, catalog_object_end(decoder->catalog));
    point.implicit = take_below(decoder, 2);
    point.approximate = TAKE(decoder->next.approximate) != NULL;
    point.address = take_address(decoder);
    const char *symbol = take_optional_text(decoder);
    const char *file = take_optional_text(decoder);
    point.line = take_number(decoder);
    point.symbol = symbol ? pool_text(decoder->names, symbol, strlen(symbol)) : NULL;
    point.file = file ? catalog_string(decoder->catalog, file) : NULL;
    return !decoder->in.failed && catalog_add_point(decoder->catalog, &point);
}

static void put_skip(struct encoder *encoder, uint32_t id)
{
    put_number(encoder, catalog_skipped(encoder->catalog, id)->point);
    put_text(encoder, catalog_skipped(encoder->catalog, id)->reason);
}

static bool take_skip(struct decoder *decoder)
{
    uint32_t point = take_id(decoder, catalog_point_end(decoder->catalog));
    const char *reason = take_text(decoder);
    if (!decoder->in.failed)
        catalog_skip(decoder->catalog, point, reason);
    return true;
}

static void put_context(struct encoder *encoder, uint32_t id)
{
    const struct context *context = catalog_context(encoder->catalog, id);
    put_number(encoder, (uint32_t)context->pid);
    put_number(encoder, (uint32_t)context->tid);
    put_number(encoder, context->fiber);
    put_number(encoder, context->first == id ? 0 : context->first);
    put_text(encoder, context->comm);
}

static bool take_context(struct decoder *decoder)
{
    struct catalog *catalog = decoder->catalog;
    int32_t pid = (int32_t)take_number(decoder);
    int32_t tid = (int32_t)take_number(decoder);
    uint32_t fiber = take_number(decoder);
    uint32_t first = take_below(decoder, catalog_context_end(catalog));
    const char *comm = take_text(decoder);
    return !decoder->in.failed && catalog_context(catalog, first)->first == first &&
           catalog_add_context(catalog, pid, tid, fiber, first, comm);
}

static void put_rename(struct encoder *encoder, uint32_t id)
{
    put_number(encoder, catalog_renamed(encoder->catalog, id)->context);
    put_text(encoder, catalog_renamed(encoder->catalog, id)->comm);
}

static bool take_rename(struct decoder *decoder)
{
    uint32_t context = take_id(decoder, catalog_context_end(decoder->catalog));
    const char *comm = take_text(decoder);
    if (!decoder->in.failed)
        catalog_rename(decoder->catalog, context, comm);
    return true;
}

static void put_frame(struct encoder *encoder, uint32_t id)
{
    const struct frame *frame = catalog_frame(encoder->catalog, id);
    put_number(encoder, frame->object);
    put_number(encoder, frame->flags);
    put_address(encoder, frame->address);
    put_text(encoder, frame->symbol);
    put_text(encoder, frame->file);
    put_number(encoder, frame->line);
}

static bool take_frame(struct decoder *decoder)
{
    struct frame frame = {.object = take_below(decoder, catalog_object_end(decoder->catalog))};
    frame.flags = take_number(decoder);
    frame.address = take_address(decoder);
    frame.symbol = take_optional_text(decoder);
    frame.file = take_optional_text(decoder);
    frame.line = take_number(decoder);
    return !decoder->in.failed && catalog_append_frame(decoder->catalog, &frame);
}

static void put_stack(struct encoder *encoder, uint32_t id)
{
    const struct stack_node *node = catalog_stack(encoder->catalog, id);
    put_number(encoder, node->frame);
    put_number(encoder, id - node->caller);
}

static bool take_stack(struct decoder *decoder)
{
    uint32_t id = catalog_stack_end(decoder->catalog);
    uint32_t frame = take_id(decoder, catalog_frame_end(decoder->catalog));
    uint32_t caller = id - take_id(decoder, id + 1);
    if (decoder->catalog->has_languages)
        return !decoder->in.failed && catalog_append_stack(decoder->catalog, frame, caller);
    return !decoder->in.failed && catalog_intern_stack(decoder->catalog, frame, caller) == id;
}

static const struct {
    uint32_t (*end)(const struct catalog *catalog);
    void (*put)(struct encoder *encoder, uint32_t id);
    bool (*take)(struct decoder *decoder);
    void (*introduce)(struct encoder *encoder, uint32_t id); /* optional */
} tables[TABLE_END] = {
    [TABLE_PROPERTIES] = {catalog_property_end, put_property, take_property, NULL},
    [TABLE_WARNINGS] = {catalog_warning_end, put_warning, take_warning, NULL},
    [TABLE_TYPES] = {catalog_type_end, put_type, take_type, introduce_type},
    [TABLE_OBJECTS] = {catalog_object_end, put_object, take_object, NULL},
    [TABLE_POINTS] = {catalog_point_end, put_point, take_point, introduce_point},
    [TABLE_SKIPS] = {catalog_skipped_end, put_skip, take_skip, NULL},
    [TABLE_CONTEXTS] = {catalog_context_end, put_context, take_context, NULL},
    [TABLE_RENAMES] = {catalog_renamed_end, put_rename, take_rename, NULL},
    [TABLE_FRAMES] = {catalog_frame_end, put_frame, take_frame, NULL},
    [TABLE_STACKS] = {catalog_stack_end, put_stack, take_stack, NULL},
};

struct catalog_extent catalog_measure(const struct catalog *catalog)
{
    struct catalog_extent extent = {0};
    for (unsigned table = TABLE_END; table-- > 1;)
        extent.last[table] = tables[table].end(catalog) - 1;
    return extent;
}

void catalog_encode(const struct catalog *catalog, struct catalog_extent *done,
                    const struct catalog_extent *goal, struct buffer *out)
{
    struct encoder encoder = {.catalog = catalog, .out = out};
    for (unsigned table = 1; table < TABLE_END; table++) {
        while (done->last[table] < goal->last[table] && out->size < CHUNK_USUAL_BYTES) {
            if (tables[table].introduce)
                tables[table].introduce(&encoder, done->last[table] + 1);
            buffer_byte(out, (uint8_t)table);
            tables[table].put(&encoder, ++done->last[table]);
        }
    }
}

bool catalog_decode(struct catalog *catalog, struct pool *names, struct cursor records)
{
    struct decoder decoder = {.catalog = catalog, .names = names, .in = records};
    while (cursor_left(&decoder.in)) {
        uint8_t table = cursor_u8(&decoder.in);
        if (!table || table >= TABLE_END || !tables[table].take(&decoder))
            return false;
    }
    return !decoder.in.failed;
}
