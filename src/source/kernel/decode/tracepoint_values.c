#include "arch/kernel.h"
#include "base/kernel_names.h"
#include "source/kernel/decode/tracepoint.h"
#include "source/kernel/system/kernel_symbols.h"
#include "stream/print_format.h"
#include "stream/tracepoint_names.h"

#define NAMED_SYSTEM_CALLS 1024

struct cursor tracepoint_field_bytes(const struct tracepoint_field *field, struct cursor raw)
{
    struct cursor rest = raw;
    cursor_take(&rest, field->offset);
    /* An array without a size takes all that is left. */
    struct cursor bytes = field->size ? cursor_part(&rest, field->size) : rest;
    if (field->place == PLACE_INLINE || bytes.failed)
        return bytes;
    uint16_t offset = cursor_u16(&bytes), length = cursor_u16(&bytes);
    struct cursor from = field->place == PLACE_RELATIVE ? rest : raw;
    cursor_take(&from, offset);
    return cursor_part(&from, length);
}

uint64_t tracepoint_number(const struct tracepoint_field *field, struct cursor raw)
{
    if (!field)
        return 0;
    struct cursor bytes = tracepoint_field_bytes(field, raw);
    return cursor_number(&bytes, field->width);
}

bool tracepoint_was_in_interrupt(struct cursor raw)
{
    enum {
        HARD = 0x08,
        SOFT = 0x10
    };
    cursor_take(&raw, sizeof(uint16_t));
    return cursor_u8(&raw) & (HARD | SOFT);
}

bool tracepoint_text_faulted(struct cursor bytes)
{
    /* Kernels differ in how they say it. */
    static const char marker[] = "(fault)";
    return !cursor_left(&bytes) ||
           (cursor_left(&bytes) == sizeof marker && !memcmp(bytes.at, marker, sizeof marker));
}

static void write_name(struct buffer *payload, const char *name, uint64_t number)
{
    value_write(payload,
                &(struct value){
                    .kind = VALUE_NAME, .number = number, .text = name, .length = strlen(name)});
}

static void write_error(struct buffer *payload, int64_t result)
{
    int error = error_in_result(result);
    const char *name = errno_name(error);
    if (name)
        write_name(payload, name, (uint64_t)error);
    else
        value_write_number(payload, VALUE_ABSENT, 0);
}

static void write_system_call(struct buffer *payload, uint64_t number,
                              struct field_context *context)
{
    uint64_t key = number * 2 + context->narrow;
    char *name = map_get_pointer(&context->system_calls, key);
    if (!name && number < NAMED_SYSTEM_CALLS &&
        (name = arch_system_call_name((int)number, context->narrow)))
        map_put_pointer(&context->system_calls, key, name);
    if (name)
        write_name(payload, name, number);
    else
        value_write_number(payload, VALUE_ABSENT, 0);
}

static void write_symbol(struct buffer *payload, uint64_t address,
                         const struct field_context *context)
{
    SCOPED_BUFFER name = {0};
    if (kernel_name_address(context->symbols, address, &name))
        write_name(payload, buffer_string(&name), address);
    else
        value_write_number(payload, VALUE_HEX, address);
}

static void write_number(const struct tracepoint_field *field, struct cursor *bytes,
                         struct field_context *context, struct buffer *payload)
{
    uint64_t number = cursor_number(bytes, field->width);
    unsigned unused_bits = 64 - 8 * field->width;
    int64_t extended = (int64_t)(number << unused_bits) >> unused_bits;
    switch (field->shape) {
    case FIELD_SIGNED:
        return value_write_number(payload, VALUE_SIGNED, (uint64_t)extended);
    case FIELD_HEX:
        return value_write_number(payload, VALUE_HEX, number);
    case FIELD_BOOL:
        return value_write_number(payload, VALUE_BOOL, number != 0);
    case FIELD_SYMBOL:
        return write_symbol(payload, number, context);
    case FIELD_SYSTEM_CALL:
        return write_system_call(payload, number, context);
    case FIELD_ERROR:
        return write_error(payload, extended);
    default:
        return value_write_number(payload, VALUE_UNSIGNED, number);
    }
}

static void write_text(const struct tracepoint_field *field, struct cursor bytes,
                       struct buffer *payload)
{
    const char *text = (const char *)bytes.at;
    size_t size = cursor_left(&bytes);
    if (field->place != PLACE_INLINE && tracepoint_text_faulted(bytes))
        value_write_number(payload, VALUE_UNAVAILABLE, UNAVAILABLE_FAULT);
    else
        value_write_text(payload, VALUE_STRING, size ? text : "", size ? strnlen(text, size) : 0);
}

/*
 * Some kernels give an empty string no bytes, like one that they could not read. But they have made
 * room for its NUL, which shows in the size of a record that has no other string.
 */
static void write_call_string(const struct tracepoint_field *field, struct cursor bytes,
                              struct cursor raw, struct buffer *payload)
{
    size_t end = field->offset + field->size, size = cursor_left(&bytes);
    bool ends_on_padding = end % sizeof(uint64_t) != sizeof(uint32_t);
    if (!size && field->is_only_string && !ends_on_padding && cursor_left(&raw) > end)
        value_write_text(payload, VALUE_STRING, "", 0);
    else if (size && strnlen((const char *)bytes.at, size) >= LONGEST_FETCHED_STRING)
        value_write_text(payload, VALUE_CUT_STRING, (const char *)bytes.at, LONGEST_FETCHED_STRING);
    else
        write_text(field, bytes, payload);
}

void tracepoint_write_fields(const struct tracepoint_format *format, struct cursor raw,
                             struct field_context *context, struct buffer *payload)
{
    for (uint32_t i = 0; i < format->field_count + format->place_count; i++) {
        const struct tracepoint_field *field = &format->fields[i];
        struct cursor bytes = tracepoint_field_bytes(field, raw);
        size_t count = field->array ? cursor_left(&bytes) / field->width : 1;
        if (bytes.failed) {
            value_write_number(payload, VALUE_UNAVAILABLE, UNAVAILABLE_FAULT);
            continue;
        }
        if (field->shape == FIELD_TEXT) {
            write_text(field, bytes, payload);
            continue;
        }
        if (field->shape == FIELD_CALL_STRING) {
            write_call_string(field, bytes, raw, payload);
            continue;
        }
        if (field->shape == FIELD_BYTES) {
            value_write_text(payload, VALUE_STRING, (const char *)bytes.at, cursor_left(&bytes));
            continue;
        }
        if (field->array)
            value_write_number(payload, VALUE_ARRAY, count);
        while (count--)
            write_number(field, &bytes, context, payload);
    }
}

uint32_t tracepoint_add_type(struct catalog *catalog, const char *name,
                             const struct tracepoint_format *format)
{
    uint32_t count = format ? format->field_count : 0;
    SCOPED_FREE const char **names = NEW_ARRAY(const char *, count + 1);
    for (uint32_t i = 0; i < count; i++)
        names[i] = format->fields[i].name;
    SCOPED_FREE char *key = text_format(PROPERTY_PRINT_FORMAT "%s", name);
    if (format)
        catalog_set_property(catalog, key, format->print);
    struct event_type type = {.name = name, .field_names = names, .field_count = count};
    type_mark_system_call(&type);
    return catalog_add_type(catalog, &type);
}

void field_context_free(struct field_context *context)
{
    MAP_EACH (entry, &context->system_calls)
        free(map_value_pointer(entry->value));
    map_free(&context->system_calls);
}
