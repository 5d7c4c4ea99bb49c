/* Writes one unit of DWARF 4. All zero is an empty one. */
#ifndef SOURCE_KERNEL_IMAGES_DWARF_WRITER_H
#define SOURCE_KERNEL_IMAGES_DWARF_WRITER_H

#include "base/map.h"
#include "source/kernel/images/builder.h"

struct dwarf_writer {
    struct buffer info, abbreviations, locations;
    struct map codes;    /* of the abbreviations, by a hash of each */
    struct buffer shape; /* the abbreviation of the entry being written */
    size_t code_at;
};

/* An entry is its start, its attributes and its end; then any children, and their end. */
uint32_t entry_start(struct dwarf_writer *writer, unsigned tag, bool has_children);
void entry_end(struct dwarf_writer *writer);
void entry_end_children(struct dwarf_writer *writer);

/* An empty name is left out. */
void entry_name(struct dwarf_writer *writer, const char *name);
void entry_number(struct dwarf_writer *writer, unsigned attribute, uint64_t number);
void entry_flag(struct dwarf_writer *writer, unsigned attribute);
void entry_code_range(struct dwarf_writer *writer, uint64_t start, uint64_t size);
/* A location that holds at one instruction only. */
void entry_location_at(struct dwarf_writer *writer, uint64_t address,
                       const struct buffer *expression);

/* Returns a place for entry_set_type, since the type's own entry may come later. */
size_t entry_type(struct dwarf_writer *writer);
void entry_set_type(struct dwarf_writer *writer, size_t place, uint32_t entry);

/* Frees the writer. */
void dwarf_writer_finish(struct dwarf_writer *writer, struct image_builder *builder);

#endif
