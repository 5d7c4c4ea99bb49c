/* Makes an object out of symbols and debug sections, for code that has no linked file. */
#ifndef SOURCE_KERNEL_IMAGES_BUILDER_H
#define SOURCE_KERNEL_IMAGES_BUILDER_H

#include "base/buffer.h"
#include "object/object.h"

/* All zero is an empty one. */
struct image_builder {
    struct buffer file;
    struct buffer symbols;
    struct buffer names; /* of symbols and sections alike */
    VECTOR(Elf64_Shdr) sections;
    uint64_t code_start, code_end;
};

void image_add_symbol(struct image_builder *builder, const struct symbol *symbol);
void image_add_section(struct image_builder *builder, const char *name, const void *data,
                       size_t size);

/* The object has none of the code's bytes. Frees the builder. */
struct sonde_error *image_finish(struct image_builder *builder, const char *name,
                                 struct object **out);

#endif
