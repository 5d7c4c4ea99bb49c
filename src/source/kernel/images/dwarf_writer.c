#include "source/kernel/images/dwarf_writer.h"

#include <dwarf.h>

#define DWARF_VERSION 4

static void append_number(struct buffer *buffer, uint64_t number, size_t size)
{
    buffer_append(buffer, &number, size);
}

static void start_unit(struct dwarf_writer *writer)
{
    append_number(&writer->info, 0, sizeof(uint32_t));
    append_number(&writer->info, DWARF_VERSION, sizeof(uint16_t));
    append_number(&writer->info, 0, sizeof(uint32_t));
    buffer_byte(&writer->info, sizeof(uint64_t));
}

/* There are far fewer than 128 shapes of entry, so one byte is kept for the code. */
uint32_t entry_start(struct dwarf_writer *writer, unsigned tag, bool has_children)
{
    if (!writer->info.size)
        start_unit(writer);
    writer->shape.size = 0;
    buffer_varint(&writer->shape, tag);
    buffer_byte(&writer->shape, has_children);
    writer->code_at = writer->info.size;
    buffer_byte(&writer->info, 0);
    return (uint32_t)writer->code_at;
}

static void add_attribute(struct dwarf_writer *writer, unsigned attribute, unsigned form)
{
    buffer_varint(&writer->shape, attribute);
    buffer_varint(&writer->shape, form);
}

void entry_end(struct dwarf_writer *writer)
{
    add_attribute(writer, 0, 0);
    uint64_t key = hash_bytes(writer->shape.data, writer->shape.size);
    uint64_t code = map_get(&writer->codes, key);
    if (!code) {
        code = writer->codes.count + 1;
        map_put(&writer->codes, key, code);
        buffer_varint(&writer->abbreviations, code);
        buffer_append(&writer->abbreviations, writer->shape.data, writer->shape.size);
    }
    writer->info.data[writer->code_at] = (uint8_t)code;
}

void entry_end_children(struct dwarf_writer *writer)
{
    buffer_byte(&writer->info, 0);
}

void entry_name(struct dwarf_writer *writer, const char *name)
{
    if (!name || !*name)
        return;
    add_attribute(writer, DW_AT_name, DW_FORM_string);
    buffer_append(&writer->info, name, strlen(name) + 1);
}

void entry_number(struct dwarf_writer *writer, unsigned attribute, uint64_t number)
{
    add_attribute(writer, attribute, DW_FORM_udata);
    buffer_varint(&writer->info, number);
}

void entry_flag(struct dwarf_writer *writer, unsigned attribute)
{
    add_attribute(writer, attribute, DW_FORM_flag_present);
}

void entry_code_range(struct dwarf_writer *writer, uint64_t start, uint64_t size)
{
    add_attribute(writer, DW_AT_low_pc, DW_FORM_addr);
    append_number(&writer->info, start, sizeof start);
    add_attribute(writer, DW_AT_high_pc, DW_FORM_data8);
    append_number(&writer->info, size, sizeof size);
}

void entry_location_at(struct dwarf_writer *writer, uint64_t address,
                       const struct buffer *expression)
{
    struct buffer *list = &writer->locations;
    add_attribute(writer, DW_AT_location, DW_FORM_sec_offset);
    append_number(&writer->info, list->size, sizeof(uint32_t));

    const uint64_t base_and_range[] = {UINT64_MAX, address, 0, 1}, end[] = {0, 0};
    buffer_append(list, base_and_range, sizeof base_and_range);
    append_number(list, expression->size, sizeof(uint16_t));
    buffer_append(list, expression->data, expression->size);
    buffer_append(list, end, sizeof end);
}

size_t entry_type(struct dwarf_writer *writer)
{
    add_attribute(writer, DW_AT_type, DW_FORM_ref4);
    append_number(&writer->info, 0, sizeof(uint32_t));
    return writer->info.size - sizeof(uint32_t);
}

void entry_set_type(struct dwarf_writer *writer, size_t place, uint32_t entry)
{
    memcpy(writer->info.data + place, &entry, sizeof entry);
}

void dwarf_writer_finish(struct dwarf_writer *writer, struct image_builder *builder)
{
    uint32_t length = (uint32_t)(writer->info.size - sizeof length);
    memcpy(writer->info.data, &length, sizeof length);
    buffer_byte(&writer->abbreviations, 0);
    image_add_section(builder, ".debug_info", writer->info.data, writer->info.size);
    image_add_section(builder, ".debug_abbrev", writer->abbreviations.data,
                      writer->abbreviations.size);
    image_add_section(builder, ".debug_loc", writer->locations.data, writer->locations.size);

    buffer_free(&writer->info);
    buffer_free(&writer->abbreviations);
    buffer_free(&writer->locations);
    buffer_free(&writer->shape);
    map_free(&writer->codes);
}
