#include "stream/allocation.h"

void allocation_write_op(struct buffer *payload, const char *name, enum heap_action action,
                         bool own_allocator)
{
    value_write(payload, &(struct value){
                             .kind = VALUE_NAME,
                             .number = action + (own_allocator ? HEAP_OWN_ALLOCATOR : 0),
                             .text = name,
                             .length = strlen(name),
                         });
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
    out->old_pointer = read_number(&fields, VALUE_HEX);
    return !fields.failed && out->action <= HEAP_EXIT;
}
