#include "object/frames.h"

#include "arch/elf.h"
#include "object/cfi.h"

#include <dwarf.h>

bool object_frame_is_empty_at(struct object *object, struct file_address address, bool *known)
{
    struct cfi_rows rows;
    *known = cfi_rows_find(&rows, object_eh_frame(object), address);
    const struct cfi_rule *cfa = &rows.state.cfa;
    return *known && cfa->kind == CFI_IN_REGISTER && arch_is_entry_cfa(cfa->column, cfa->offset);
}

bool object_frame_is_outermost_at(struct object *object, struct file_address address)
{
    struct cfi_rows rows;
    return cfi_rows_find(&rows, object_eh_frame(object), address) &&
           cfi_return_address(&rows)->kind == CFI_UNDEFINED;
}

/* The layout is the one that the C, C++ and Rust personality routines share. */
bool exception_table_each_pad(struct placed_bytes table, const struct fde *fde,
                              landing_pad_visitor *visit, void *data)
{
    struct cursor *cursor = &table.cursor;
    uint8_t base_encoding = cursor_u8(cursor);
    uint64_t base = base_encoding == DW_EH_PE_omit ? fde->address.value
                                                   : placed_bytes_pointer(&table, base_encoding);
    bool has_types = cursor_u8(cursor) != DW_EH_PE_omit;
    if (has_types)
        cursor_varint(cursor);
    uint8_t encoding = cursor_u8(cursor);
    uint64_t size = cursor_varint(cursor);
    if (size > cursor_left(cursor))
        return false;

    for (size_t after = cursor_left(cursor) - size; cursor_left(cursor) > after;) {
        uint64_t start = placed_bytes_pointer(&table, encoding);
        placed_bytes_pointer(&table, encoding);
        uint64_t pad = placed_bytes_pointer(&table, encoding);
        cursor_varint(cursor);
        /* With a function in several sections, clang lets each table run on into the next. */
        if (start >= fde->size)
            break;
        if (pad && !cursor->failed)
            visit(data, FILE_ADDRESS(base + pad));
    }
    return !cursor->failed;
}

bool object_each_landing_pad(struct object *object, landing_pad_visitor *visit, void *data)
{
    const struct eh_frame *frames = object_eh_frame(object);
    bool complete = true;
    VECTOR_EACH (entry, &frames->entries) {
        struct fde fde;
        if (eh_frame_read(frames, entry, &fde) && fde.lsda.value)
            complete &=
                exception_table_each_pad(object_placed_bytes(object, fde.lsda), &fde, visit, data);
    }
    return complete;
}
