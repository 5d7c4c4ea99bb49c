#include "stream/allocation.h"

static void write_op(struct buffer *payload, const char *name, uint64_t number)
{
    value_write(payload,
                &(struct value){
                    .kind = VALUE_NAME, .number = number, .text = name, .length = strlen(name)});
}

void allocation_write_op(struct buffer *payload, const char *name, enum heap_action action,
                         bool own_allocator)
{
    write_op(payload, name, action + (own_allocator ? HEAP_OWN_ALLOCATOR : 0));
}

void allocation_write_of_kernel(struct buffer *payload, const char *name,
                                const struct allocation *allocation)
{
    enum value_kind of_sizes = allocation->action == HEAP_FREE ? VALUE_ABSENT : VALUE_UNSIGNED;
    write_op(payload, name, allocation->action + HEAP_KERNEL_ALLOCATOR);
    value_write_number(payload, VALUE_HEX, allocation->pointer);
    value_write_number(payload, of_sizes, allocation->size);
    value_write_number(payload, of_sizes, allocation->allocated);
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
    out->action = op % HEAP_OWN_ALLOCATOR;
    out->own_allocator = op & HEAP_OWN_ALLOCATOR;
    out->pointer = read_number(&fields, VALUE_HEX);
    out->size = read_number(&fields, VALUE_UNSIGNED);
    bool of_kernel = op & HEAP_KERNEL_ALLOCATOR;
    out->old_pointer = of_kernel ? 0 : read_number(&fields, VALUE_HEX);
    out->allocated = of_kernel ? read_number(&fields, VALUE_UNSIGNED) : 0;
    return !fields.failed && out->action <= HEAP_EXIT;
}
