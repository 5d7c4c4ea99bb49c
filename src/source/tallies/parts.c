#include "source/tallies/parts.h"

#include "fetch/decode.h"
#include "source/kernel/collect/call_strings.h"
#include "source/kernel/probes/hits.h"
#include "stream/tally.h"

/* A string that is no longer than this has a row in a map with short keys, which is quicker. */
#define SHORT_STRING 63

bool field_is_plain_number(const struct tracepoint_field *field)
{
    return tracepoint_field_is_word(field) &&
           (field->shape == FIELD_UNSIGNED || field->shape == FIELD_SIGNED ||
            field->shape == FIELD_HEX);
}

static struct sonde_error *push(struct parts *parts, struct part part, const struct buffer *text)
{
    part.expression = pool_text(parts->pool, (const char *)text->data, text->size);
    part.number = (uint8_t)parts->numbers;
    parts->numbers += part.use == PART_AS_STRING ? 2 : 1;
    if (parts->numbers > PART_FAULT_BITS)
        return error_new("it needs more values than a row of eBPF has");
    VECTOR_PUSH(parts, part);
    return NULL;
}

static struct sonde_error *find_kept(void *data, const struct ir *value, unsigned *out)
{
    struct parts *parts = data;
    VECTOR_EACH (part, parts) {
        *out = part->number;
        if (part->kept && ir_equal(part->kept, value))
            return NULL;
    }
    struct expression_place place = parts_place(parts, parts->entry);
    SCOPED_BUFFER text = {0};
    TRY(expression_write(&place, value, &text));
    *out = parts->numbers;
    return push(
        parts,
        (struct part){parts->entry, NO_PART_FIELD, .kept = value, .may_fail = place.may_fail},
        &text);
}

struct expression_place parts_place(struct parts *parts, const struct channel *channel)
{
    return (struct expression_place){channel->probe ? NULL : channel->format, parts->symbols,
                                     parts->entry && channel != parts->entry ? find_kept : NULL,
                                     .data = parts};
}

static void choose_for_number(struct part *part, bool is_plain)
{
    const bool is_key = !is_plain || (part->needs & NEEDED_AS_KEY);
    part->is_summed = !is_key && (part->needs & NEEDED_AS_SUM);
    part->use = is_key                              ? PART_AS_NUMBER
                : part->needs & NEEDED_IN_HISTOGRAM ? PART_AS_BAR
                                                    : PART_UNUSED;
}

static struct sonde_error *read_string_field(struct parts *parts, struct part *part,
                                             struct buffer *text)
{
    const struct tracepoint_format *format = part->channel->format;
    const struct tracepoint_field *field = &format->fields[part->field];
    part->use = PART_AS_STRING;
    part->longest = UINT32_MAX;
    if (field->shape == FIELD_CALL_STRING)
        field = call_strings_pointer_of(format, field);
    else if (tracepoint_is_system_call(format))
        return error_new("only the tracepoint itself can wait for the page of %s", field->name);
    else /* the upper half of the field is the size of its data */
        part->is_missing = pool_format(parts->pool, "*(uint16 *)((uint64)ctx + %zu) == 0",
                                       field->offset + sizeof(uint16_t));
    expression_write_field(field, text);
    return NULL;
}

static struct sonde_error *read_field(struct parts *parts, struct part *part, struct buffer *text)
{
    const struct tracepoint_field *field = &part->channel->format->fields[part->field];
    if (field->shape == FIELD_CALL_STRING ||
        (field->shape == FIELD_TEXT && field->place != PLACE_INLINE))
        return read_string_field(parts, part, text);
    if (tracepoint_field_is_word(field)) {
        choose_for_number(part, field_is_plain_number(field));
        part->is_signed = field->shape == FIELD_SIGNED;
        /* The results that are no errors need only one row. */
        if (field->shape == FIELD_ERROR)
            buffer_format(text, "(uint64)((int64)args.%s >> 63) & ", field->name);
        expression_write_field(field, text);
    } else if (field->place == PLACE_INLINE && field->size && field->size <= TALLY_LONGEST_TEXT) {
        part->use = field->shape == FIELD_TEXT ? PART_AS_TEXT : PART_AS_BYTES;
        buffer_format(text, "%s(args.%s, %u)", part->use == PART_AS_TEXT ? "str" : "buf",
                      field->name, field->size);
    } else {
        return error_new("%s may be too long for a key of eBPF", field->name);
    }
    return NULL;
}

static struct sonde_error *read_shape(struct parts *parts, struct part *part, struct buffer *text)
{
    const struct shape *shape = part->shape;
    struct expression_place place = parts_place(parts, part->channel);
    const struct ir *value = shape->value;
    if (shape->kind == SHAPE_COMM) {
        part->use = PART_AS_TEXT;
        buffer_text(text, "comm");
        return NULL;
    }
    if (shape->kind == SHAPE_STRING && (!shape->length || shape->length->kind == IR_CONSTANT)) {
        part->use = PART_AS_STRING;
        part->longest =
            shape->length ? (uint32_t)MIN(shape->length->number, UINT32_MAX) : UINT32_MAX;
    } else if (shape->kind < SHAPE_FLOAT && !shape->high) {
        choose_for_number(part, shape->kind <= SHAPE_HEX && !shape->is_signed);
        part->is_signed = shape->kind == SHAPE_SIGNED;
        if (shape->size < sizeof(uint64_t))
            value = ir_extend(parts->pool, value, (unsigned)shape->size * 8, part->is_signed);
    } else {
        return error_new("%s is no integer and no string", shape->name);
    }
    TRY(error_prefix(expression_write(&place, value, text), "%s", shape->name));
    part->may_fail = place.may_fail;
    return NULL;
}

struct sonde_error *parts_add(struct parts *parts, const struct channel *channel, uint32_t field,
                              uint8_t needs)
{
    const struct fetch_program *program = channel->probe ? channel->probe->program : NULL;
    struct part part = {channel, field, program ? program->fields[field] : NULL, .needs = needs};
    SCOPED_BUFFER text = {0};
    if (channel->probe && !part.shape)
        return NULL;
    TRY((channel->probe ? read_shape : read_field)(parts, &part, &text));
    return push(parts, part, &text);
}

/* A program has 32 KiB of scratch memory, and needs several copies of its strings. */
uint32_t parts_string_limit(const struct parts *parts, const struct part *part)
{
    uint32_t strings = 0;
    VECTOR_EACH (each, parts)
        strings += each->use == PART_AS_STRING && each->longest > SHORT_STRING;
    return MIN(part->longest, LONGEST_FETCHED_STRING / MAX(strings, 1));
}

static void write_string(const struct part *part, char letter, uint32_t most, struct buffer *out)
{
    const unsigned n = part->number;
    buffer_format(out,
                  "  $%c%u = str($v%u, %u); $faults |= (failed & (uint64)($v%u != 0)) << %u;\n",
                  letter, n, n, most, n, n);
}

void parts_write_reads(const struct parts *parts, const struct channel *channel, struct buffer *out)
{
    VECTOR_EACH (part, parts) {
        const unsigned n = part->number;
        if (part->channel != channel || part->use == PART_AS_TEXT || part->use == PART_AS_BYTES)
            continue;
        buffer_format(out, "  $v%u = %s;\n", n, part->expression);
        if (part->may_fail)
            buffer_format(out, "  $faults |= failed << %u;\n", n);
        if (part->use != PART_AS_STRING)
            continue;
        if (part->is_missing)
            buffer_format(out, "  if (%s) { $v%u = 0; }\n", part->is_missing, n);
        buffer_format(out, "  $faults |= (uint64)($v%u == 0) << %u;\n", n, n + 1);
        write_string(part, 's', MIN(part->longest, SHORT_STRING), out);
    }
}

bool parts_write_long_test(const struct parts *parts, struct buffer *out)
{
    const size_t start = out->size;
    VECTOR_EACH (part, parts)
        if (part->use == PART_AS_STRING && part->longest > SHORT_STRING)
            buffer_format(out, "%sstrlen($s%u) == %d", out->size > start ? " || " : "",
                          part->number, SHORT_STRING);
    return out->size > start;
}

void parts_write_long_reads(const struct parts *parts, struct buffer *out)
{
    VECTOR_EACH (part, parts)
        if (part->use == PART_AS_STRING)
            write_string(part, 'l', parts_string_limit(parts, part), out);
}

static bool name_address(void *symbols, uint64_t address, struct buffer *name)
{
    return kernel_name_address(symbols, address, name);
}

/* This and the next go by the code that decodes records, for the same kinds and the same names. */
static void write_number_of_shape(const struct part *part, uint64_t number,
                                  const struct field_context *context, struct buffer *payload)
{
    struct shape shape = *part->shape;
    shape.value = &(struct ir){.kind = IR_CONSTANT, .number = number};
    const struct fetch_program program = {.fields = &(const struct shape *){&shape},
                                          .field_count = 1};
    fetch_decode(
        &(struct fetch_record){&program, .name_address = name_address, .data = context->symbols},
        payload);
}

static void write_field(const struct part *part, struct cursor bytes, struct field_context *context,
                        struct buffer *payload)
{
    struct tracepoint_field field = part->channel->format->fields[part->field];
    field.offset = 0;
    field.size = (uint32_t)cursor_left(&bytes);
    tracepoint_write_fields(&(struct tracepoint_format){.fields = &field, .field_count = 1}, bytes,
                            context, payload);
}

static void write_string_value(const struct part_reading *reading, const struct part *part,
                               struct cursor text, struct catalog *catalog, struct buffer *payload)
{
    const size_t length = cursor_left(&text);
    const bool is_cut =
        length < part->longest && length == parts_string_limit(reading->parts, part);
    if (is_cut && length < LONGEST_FETCHED_STRING)
        catalog_warn(catalog, "eBPF cut some strings at %zu bytes; --no-bpf does without it",
                     length);
    value_write_text(payload, is_cut ? VALUE_CUT_STRING : VALUE_STRING, (const char *)text.at,
                     length);
}

static void write_value(const struct part_reading *reading, const struct part *part,
                        struct catalog *catalog, struct buffer *payload)
{
    const struct part_value *value = &reading->values[part - reading->parts->items];
    const bool is_null = part->use == PART_AS_STRING && reading->faults >> part->number & 2;
    if (reading->faults >> part->number & 1 || (is_null && !part->shape))
        value_write_number(payload, VALUE_UNAVAILABLE, UNAVAILABLE_FAULT);
    else if (is_null)
        value_write_number(payload, VALUE_NULL, 0);
    else if (part->use == PART_AS_STRING || (part->shape && part->use == PART_AS_TEXT))
        write_string_value(reading, part, value->text, catalog, payload);
    else if (part->shape)
        write_number_of_shape(part, value->number, reading->context, payload);
    else
        write_field(part,
                    part->use >= PART_AS_TEXT ? value->text
                                              : cursor_over(&value->number, sizeof value->number),
                    reading->context, payload);
}

void parts_write_values(const struct part_reading *reading, struct catalog *catalog, uint32_t point,
                        struct buffer *payload)
{
    const uint32_t count = catalog_type(catalog, catalog_point(catalog, point)->type)->field_count;
    for (uint32_t field = 0; field < count; field++) {
        const struct part *found = NULL;
        VECTOR_EACH (part, reading->parts)
            if (part->field == field && part->channel->point == point &&
                (!reading->only || part->channel == reading->only))
                found = part;
        if (found)
            write_value(reading, found, catalog, payload);
        else
            value_write_number(payload, VALUE_ABSENT, 0);
    }
}
