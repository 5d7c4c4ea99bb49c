/* The types of a program, without their typedefs and qualifiers. */
#ifndef OBJECT_DWARF_TYPES_H
#define OBJECT_DWARF_TYPES_H

#include "base/pool.h"
#include "object/dwarf/debug_info.h"

enum type_kind {
    TYPE_VOID,
    TYPE_INTEGER,
    TYPE_BOOL,
    TYPE_ENUM,
    TYPE_FLOAT,
    TYPE_POINTER,
    TYPE_REFERENCE,
    TYPE_ARRAY, /* complex numbers too */
    TYPE_STRUCT,
    TYPE_UNION,
    TYPE_FUNCTION,
};

/* For a struct or a union whose members are made only when they are asked for. */
struct member_source {
    const struct member *(*list)(struct member_source *source, size_t *count);
};

struct type {
    enum type_kind kind;
    const char *name; /* as the program spells it */
    uint64_t size;
    const struct type *target; /* what it points to, or its element */
    uint64_t count;            /* of an array; 0 if unknown or found at run time */
    Dwarf_Die die;             /* where it has one; the subrange of an array */
    struct debug_info *info;
    /* Of a struct or a union that was declared in a script, and so has no `info`. */
    const struct member *members;
    size_t member_count;
    struct member_source *member_source; /* in their place, or NULL */
    bool is_tuple;                       /* the results of a Go function, as a struct */
    bool is_signed;
    bool is_char; /* plain char */
    bool is_text; /* any char that is not called an 8-bit integer: a pointer to it is a string */
    bool is_vector;
    bool is_scattered; /* an array whose elements are elsewhere, or not side by side */
    bool is_quad;      /* a 16-byte float that is not the x87's */
    bool is_opaque;    /* a float in a format that is shown only as bits: decimal, or bfloat16 */
    bool is_big_endian;
    bool is_scaled; /* its bits are not its value, as with a fixed point or a bias */
    bool is_atomic;
    bool is_complex;
    bool is_incomplete;
};

/* A tag of 128 bits is folded to 64: its low half, xor its high half times this. */
#define SELECTOR_FOLD 0x9e3779b97f4a7c15ULL

struct member {
    const char *name; /* NULL for an anonymous struct or union, and for a discriminant */
    const struct type *type;
    uint64_t bit_offset;
    uint32_t bit_size; /* of a bit-field, else 0 */
    bool is_base;
    bool has_computed_place; /* a virtual base: see DW_AT_data_member_location */
    /* A Rust enum is a struct of a discriminant and of variants, each with its `selector`. */
    bool is_discriminant, is_variant, is_default_variant;
    uint64_t selector;
    Dwarf_Die die;
};

extern const struct type type_void, type_bool, type_char, type_int, type_unsigned, type_long,
    type_unsigned_long, type_float, type_double;

/* The type of a variable, a member or a function's result; void without one. */
const struct type *type_of(struct debug_info *info, Dwarf_Die *die);
const struct type *type_from_die(struct debug_info *info, Dwarf_Die *die);
/* For a struct that is only declared here, its definition from another unit if there is one. */
const struct type *type_complete(const struct type *type);
/* To go through them and theirs always ends: a member that would prevent that is incomplete. */
const struct member *type_members(const struct type *type, size_t *count);
/* Whether C++ may copy a complete type in registers, leaving its members aside. */
bool type_is_trivial(const struct type *type);
const struct type *type_pointer_to(struct pool *pool, const struct type *target);
const struct type *type_array_of(struct pool *pool, const struct type *element, uint64_t count);

/* A type of C itself, such as `unsigned long` or `uint8_t`; or NULL. */
const struct type *type_builtin(const char *name);
const struct type *type_integer(uint64_t size, bool is_signed);

static inline bool type_is_integral(const struct type *type)
{
    return type->kind == TYPE_INTEGER || type->kind == TYPE_BOOL || type->kind == TYPE_ENUM;
}

static inline bool type_is_float_or_double(const struct type *type)
{
    return type->kind == TYPE_FLOAT && !type->is_opaque &&
           (type->size == sizeof(float) || type->size == sizeof(double));
}

static inline bool type_is_aggregate(const struct type *type)
{
    return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION;
}

/* The index of the first element; that of its language, unless it is a constant. */
uint64_t subrange_lower_bound(Dwarf_Die *subrange);

/* A DW_AT_const_value or the like of at most eight bytes, extended as its form says. */
bool attribute_constant(Dwarf_Attribute *attribute, uint64_t *out);

#endif
