#include "base/sort.h"
#include "object/internal.h"

#include <dwarf.h>

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0x70
#define EXTENDED_LENGTH UINT32_MAX

struct placed_bytes placed_bytes_over(struct cursor bytes, struct file_address address,
                                      uint8_t pointer_size)
{
    return (struct placed_bytes){bytes, address.value + cursor_left(&bytes), pointer_size};
}

static struct file_address position(const struct placed_bytes *bytes)
{
    return FILE_ADDRESS(bytes->end_address - cursor_left(&bytes->cursor));
}

static struct placed_bytes take_part(struct placed_bytes *bytes, uint64_t size)
{
    struct file_address start = position(bytes);
    return placed_bytes_over(cursor_part(&bytes->cursor, size), start, bytes->pointer_size);
}

static uint64_t read_encoded_number(struct placed_bytes *bytes, uint8_t encoding)
{
    struct cursor *cursor = &bytes->cursor;
    switch (encoding & ENCODING_FORMAT) {
    case DW_EH_PE_absptr:
        return cursor_number(cursor, bytes->pointer_size);
    case DW_EH_PE_uleb128:
        return cursor_varint(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb128(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t placed_bytes_pointer(struct placed_bytes *bytes, uint8_t encoding)
{
    if (encoding == DW_EH_PE_omit)
        return 0;
    struct file_address place = position(bytes);
    uint64_t value = read_encoded_number(bytes, encoding);
    uint64_t mask = bytes->pointer_size == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX;
    if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
        return value ? (place.value + value) & mask : 0;
    if (encoding & ENCODING_BASE)
        cursor_fail(&bytes->cursor);
    return value;
}

static void read_augmentation(struct placed_bytes data, const char *letters, struct cie *cie)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            cie->address_encoding = cursor_u8(&data.cursor);
        else if (*letters == 'L')
            cie->lsda_encoding = cursor_u8(&data.cursor);
        else if (*letters == 'P')
            read_encoded_number(&data, cursor_u8(&data.cursor));
        else if (*letters == 'S')
            cie->is_signal_frame = true;
        else
            return;
    }
}

static bool parse_cie(struct placed_bytes body, struct cie *cie)
{
    uint8_t version = cursor_u8(&body.cursor);
    const char *augmentation = cursor_string(&body.cursor);
    if (version == 4)
        cursor_take(&body.cursor, 2); /* the sizes of an address and of a segment selector */
    cie->code_alignment = cursor_varint(&body.cursor);
    cie->data_alignment = cursor_sleb128(&body.cursor);
    cie->return_column = version == 1 ? cursor_u8(&body.cursor) : cursor_varint(&body.cursor);
    cie->lsda_encoding = DW_EH_PE_omit;
    cie->has_augmentation = augmentation[0] == 'z';
    if (cie->has_augmentation)
        read_augmentation(take_part(&body, cursor_varint(&body.cursor)), augmentation + 1, cie);
    cie->instructions = body.cursor;
    return !body.cursor.failed && (version == 1 || version == 3 || version == 4) &&
           (cie->has_augmentation || !augmentation[0]);
}

struct record {
    struct placed_bytes body;
    uint64_t cie_offset; /* of an FDE's CIE */
    bool is_cie;
};

static bool next_record(const struct eh_frame *frames, struct placed_bytes *rest,
                        struct record *out)
{
    uint64_t length = cursor_u32(&rest->cursor);
    /* In 64-bit DWARF the link grows too; in .eh_frame it does not. */
    bool has_wide_link = length == EXTENDED_LENGTH && frames->is_debug_frame;
    if (length == EXTENDED_LENGTH)
        length = cursor_u64(&rest->cursor);
    uint64_t offset = position(rest).value - position(&frames->section).value;
    out->body = take_part(rest, length);
    uint64_t link = cursor_number(&out->body.cursor, has_wide_link ? 8 : 4);
    out->is_cie = link == (has_wide_link ? UINT64_MAX : frames->is_debug_frame ? UINT32_MAX : 0);
    out->cie_offset = frames->is_debug_frame ? link : offset - link;
    return !out->body.cursor.failed;
}

static bool parse_fde(const struct eh_frame *frames, struct record *record, struct fde *out)
{
    size_t before = count_keys_up_to(frames->cies.items, frames->cies.count, sizeof(struct cie),
                                     record->cie_offset);
    if (!before || frames->cies.items[before - 1].offset != record->cie_offset)
        return false;
    const struct cie *cie = &frames->cies.items[before - 1];
    struct placed_bytes *body = &record->body;
    *out = (struct fde){.cie = cie};
    out->address.value = placed_bytes_pointer(body, cie->address_encoding);
    out->size = read_encoded_number(body, cie->address_encoding);
    if (cie->has_augmentation) {
        struct placed_bytes data = take_part(body, cursor_varint(&body->cursor));
        uint64_t lsda = placed_bytes_pointer(&data, cie->lsda_encoding);
        out->lsda.value = data.cursor.failed ? 0 : lsda;
    }
    out->instructions = *body;
    /* Linkers leave the entries of discarded code at address 0. */
    return !body->cursor.failed && out->address.value && out->size && out->size <= UINT32_MAX &&
           out->address.value <= UINT64_MAX - out->size;
}

void eh_frame_load(struct eh_frame *out, struct placed_bytes section, bool is_debug_frame)
{
    *out = (struct eh_frame){.section = section, .is_debug_frame = is_debug_frame};
    struct placed_bytes rest = section;
    for (;;) {
        uint64_t offset = position(&rest).value - position(&section).value;
        struct record record;
        if (offset > UINT32_MAX || !next_record(out, &rest, &record))
            break;
        struct cie cie = {.offset = offset};
        struct fde fde;
        if (record.is_cie && parse_cie(record.body, &cie))
            VECTOR_PUSH(&out->cies, cie);
        else if (!record.is_cie && parse_fde(out, &record, &fde))
            VECTOR_PUSH(&out->entries,
                        (struct fde_entry){fde.address, (uint32_t)fde.size, (uint32_t)offset});
    }
    sort_by_key(out->entries.items, out->entries.count, sizeof(struct fde_entry));
}

void eh_frame_free(struct eh_frame *frames)
{
    VECTOR_FREE(&frames->cies);
    VECTOR_FREE(&frames->entries);
}

bool eh_frame_read(const struct eh_frame *frames, const struct fde_entry *entry, struct fde *out)
{
    struct placed_bytes rest = frames->section;
    cursor_take(&rest.cursor, entry->offset);
    struct record record;
    return next_record(frames, &rest, &record) && parse_fde(frames, &record, out);
}

bool eh_frame_find(const struct eh_frame *frames, struct file_address address, struct fde *out)
{
    size_t before = count_keys_up_to(frames->entries.items, frames->entries.count,
                                     sizeof(struct fde_entry), address.value);
    if (!before)
        return false;
    const struct fde_entry *entry = &frames->entries.items[before - 1];
    return address.value - entry->address.value < entry->size && eh_frame_read(frames, entry, out);
}

static uint8_t pointer_size_of(const struct object *object)
{
    return object->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

struct placed_bytes object_placed_bytes(const struct object *object, struct file_address address)
{
    return placed_bytes_over(object_bytes_at(object, address), address, pointer_size_of(object));
}

static struct placed_bytes find_section(const struct object *object)
{
    GElf_Shdr header;
    if (object_section(object, ".eh_frame", &header) && header.sh_type != SHT_NOBITS) {
        struct file_address address = {header.sh_addr};
        return placed_bytes_over(object_bytes_in(object, address, header.sh_size), address,
                                 pointer_size_of(object));
    }
    VECTOR_EACH (segment, &object->segments) {
        if (segment->p_type != PT_GNU_EH_FRAME)
            continue;
        struct placed_bytes index = object_placed_bytes(object, FILE_ADDRESS(segment->p_vaddr));
        const uint8_t *version_and_encodings = cursor_take(&index.cursor, 4);
        if (version_and_encodings)
            return object_placed_bytes(
                object, FILE_ADDRESS(placed_bytes_pointer(&index, version_and_encodings[1])));
    }
    return (struct placed_bytes){0};
}

const struct eh_frame *object_eh_frame(struct object *object)
{
    if (!object->loaded.eh_frame)
        eh_frame_load(&object->eh_frame, find_section(object), false);
    object->loaded.eh_frame = true;
    return &object->eh_frame;
}

static struct cursor debug_frame_of(struct elf_file *file)
{
    struct cursor bytes = elf_file_section(file, ".debug_frame");
    return cursor_left(&bytes) ? bytes : elf_file_section(file, ".zdebug_frame");
}

const struct eh_frame *object_debug_frame(struct object *object)
{
    if (!object->loaded.debug_frame) {
        object->loaded.debug_frame = true;
        struct cursor bytes = debug_frame_of(&object->file);
        if (!cursor_left(&bytes) && object_debug_elf(object))
            bytes = debug_frame_of(&object->debug_file);
        eh_frame_load(&object->debug_frame,
                      placed_bytes_over(bytes, FILE_ADDRESS(0), pointer_size_of(object)), true);
    }
    return &object->debug_frame;
}
