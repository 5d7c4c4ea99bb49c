/* Makes the types that C declares, with the sizes and offsets that gcc gives them. */
#ifndef SCRIPT_SYNTAX_C_LAYOUT_H
#define SCRIPT_SYNTAX_C_LAYOUT_H

#include "script/syntax/token.h"

/* What attributes say of a type or of a member. */
struct attributes {
    bool is_packed;
    uint64_t alignment;   /* or 0 */
    uint64_t mode_size;   /* the size that mode() gives an integer, or 0 */
    uint64_t vector_size; /* or 0 */
};

/* A member that has no place yet. */
struct field {
    const char *name; /* or NULL */
    const struct type *type;
    struct attributes attributes;
    bool is_bit_field;
    uint32_t width;
};

uint64_t layout_alignment(const struct script_tree *tree, const struct type *type);

/* Completes a struct or a union. `pack` is that of #pragma pack. Errors are shown at `place`. */
struct sonde_error *layout_aggregate(struct script_tree *tree, const struct token *place,
                                     const struct field *fields, size_t count,
                                     struct attributes attributes, uint64_t pack, struct type *out);
/* Turns `*type` into an array of it. */
struct sonde_error *layout_array(struct script_tree *tree, const struct token *place,
                                 uint64_t count, const struct type **type);
/* Applies the attributes that make another type of `*type`: mode and vector_size. */
struct sonde_error *layout_resize(struct script_tree *tree, const struct token *place,
                                  struct attributes attributes, const struct type **type);
/* What a typedef declares. `alignment` is 0 to keep that of the target. */
const struct type *layout_alias(struct script_tree *tree, const char *name,
                                const struct type *target, uint64_t alignment);

/* The type of a member, even of one inside an anonymous one, or NULL. Adds its offset to `bits`. */
const struct type *layout_find_member(const struct type *type, const char *name, uint64_t *bits);

#endif
