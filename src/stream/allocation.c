#include "stream/allocation.h"

#include "base/kernel_names.h"

#include <sys/mman.h>

#define PROTECTION_BITS (PROT_READ | PROT_WRITE | PROT_EXEC)

const char *resource_event(enum resource resource)
{
    static const char *const names[] = {HEAP_EVENT, DESCRIPTORS_EVENT, MAPPINGS_EVENT};
    return names[resource];
}

enum resource resource_of_event(const char *name)
{
    for (enum resource resource = RESOURCE_DESCRIPTORS; resource < RESOURCE_COUNT; resource++) {
        size_t length = strlen(resource_event(resource));
        if (strncmp(name, resource_event(resource), length) == 0 && strchr(":", name[length]))
            return resource;
    }
    return RESOURCE_HEAP;
}

static void write_name(struct buffer *payload, const char *name, uint64_t number)
{
    value_write(payload,
                &(struct value){
                    .kind = VALUE_NAME, .number = number, .text = name, .length = strlen(name)});
}

void allocation_write_op(struct buffer *payload, const char *name, enum heap_action action,
                         bool own_allocator)
{
    write_name(payload, name, action + (own_allocator ? HEAP_OWN_ALLOCATOR : 0));
}

void allocation_write_of_kernel(struct buffer *payload, const char *name,
                                const struct allocation *allocation)
{
    enum value_kind of_sizes = allocation->action == HEAP_FREE ? VALUE_ABSENT : VALUE_UNSIGNED;
    write_name(payload, name, allocation->action + HEAP_KERNEL_ALLOCATOR);
    value_write_number(payload, VALUE_HEX, allocation->pointer);
    value_write_number(payload, of_sizes, allocation->size);
    value_write_number(payload, of_sizes, allocation->allocated);
}

struct event_type holding_event_type(enum resource resource)
{
    static const char *const of_descriptors[] = {"op", "fd", "change", "path", "error"};
    static const char *const of_mappings[] = {"op",       "ptr",  "size", "old_ptr",
                                              "old_size", "prot", "path", "error"};
    const bool is_mapping = resource == RESOURCE_MAPPINGS;
    return (struct event_type){
        resource_event(resource), .field_names = is_mapping ? of_mappings : of_descriptors,
        .field_count = is_mapping ? COUNT_OF(of_mappings) : COUNT_OF(of_descriptors),
        .role = ROLE_ALLOCATION};
}

static void write_descriptor(struct buffer *payload, const struct holding_event *event)
{
    const bool has_none = event->error && event->action == HEAP_ALLOCATE;
    const int change = (event->action == HEAP_ALLOCATE) - (event->action == HEAP_FREE);
    value_write_number(payload, VALUE_SIGNED, has_none ? UINT64_MAX : event->place);
    value_write_number(payload, VALUE_SIGNED, event->error ? 0 : (uint64_t)change);
}

static void write_mapping(struct buffer *payload, const struct holding_event *event)
{
    const bool is_moved = event->action == HEAP_REALLOCATE;
    const uint32_t bits = event->protection & PROTECTION_BITS;
    const char letters[] = {bits & PROT_READ ? 'r' : '-', bits & PROT_WRITE ? 'w' : '-',
                            bits & PROT_EXEC ? 'x' : '-', 0};
    value_write_number(payload, VALUE_HEX, event->place);
    value_write_number(payload, VALUE_UNSIGNED, event->size);
    value_write_number(payload, is_moved ? VALUE_HEX : VALUE_ABSENT, event->old_place);
    value_write_number(payload, is_moved ? VALUE_UNSIGNED : VALUE_ABSENT, event->old_size);
    if (is_moved || event->action == HEAP_FREE || event->error)
        buffer_byte(payload, VALUE_ABSENT);
    else
        write_name(payload, letters, bits);
}

void holding_event_write(struct buffer *payload, enum resource resource, const char *op,
                         const struct holding_event *event)
{
    const bool is_mapping = resource == RESOURCE_MAPPINGS;
    write_name(payload, op, event->action + (is_mapping ? HEAP_OF_MAPPINGS : HEAP_OF_DESCRIPTORS));
    (is_mapping ? write_mapping : write_descriptor)(payload, event);
    if (event->path && *event->path)
        value_write_text(payload, VALUE_STRING, event->path, strlen(event->path));
    else
        buffer_byte(payload, VALUE_ABSENT);
    if (event->error)
        write_name(payload, errno_name(event->error), (uint64_t)event->error);
}

static bool read_holding(struct cursor fields, uint64_t op, struct allocation *out)
{
    *out = (struct allocation){.action = op % HEAP_OWN_ALLOCATOR, .size = 1};
    out->pointer = value_read(&fields).number;
    out->resource = op & HEAP_OF_DESCRIPTORS ? RESOURCE_DESCRIPTORS : RESOURCE_MAPPINGS;
    if (out->resource == RESOURCE_DESCRIPTORS) {
        out->pointer++;
        value_read(&fields);
    } else {
        out->size = value_read(&fields).number;
        out->old_pointer = value_read(&fields).number;
        out->old_size = value_read(&fields).number;
        struct value protection = value_read(&fields);
        out->is_reserved = protection.kind == VALUE_NAME && !protection.number;
    }
    struct value path = value_read(&fields);
    out->name = path.text;
    out->name_length = path.kind == VALUE_STRING ? path.length : 0;
    out->has_failed = value_read(&fields).kind != VALUE_ABSENT;
    return !fields.failed && out->action <= HEAP_CHANGE && out->pointer + out->size >= out->pointer;
}

static inline uint64_t read_number(struct cursor *payload, enum value_kind kind)
{
    if (!cursor_left(payload))
        return 0;
    /* Where fields were added after these, one that does not apply is there, as absent. */
    if (*payload->at == VALUE_ABSENT)
        return *payload->at++;
    if (*payload->at++ != kind)
        cursor_fail(payload);
    return cursor_varint(payload);
}

bool allocation_read(const uint8_t *payload, size_t size, struct allocation *out)
{
    struct cursor fields = cursor_over(payload, size);
    uint64_t op = (uint64_t)zigzag_decode(read_number(&fields, VALUE_NAME));
    cursor_take(&fields, cursor_varint(&fields));
    if (UNLIKELY(op >= HEAP_OF_DESCRIPTORS))
        return read_holding(fields, op, out);
    *out = (struct allocation){.action = op % HEAP_OWN_ALLOCATOR,
                               .own_allocator = op & HEAP_OWN_ALLOCATOR};
    out->pointer = read_number(&fields, VALUE_HEX);
    out->size = read_number(&fields, VALUE_UNSIGNED);
    bool of_kernel = op & HEAP_KERNEL_ALLOCATOR;
    out->old_pointer = of_kernel ? 0 : read_number(&fields, VALUE_HEX);
    out->allocated = of_kernel ? read_number(&fields, VALUE_UNSIGNED) : 0;
    return !fields.failed && (out->action <= HEAP_EXIT || out->action == HEAP_COLLECTED);
}
