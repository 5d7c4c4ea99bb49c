/*
 * rustc sorts each type into one scalar, a pair of scalars, or memory, and returns it accordingly:
 * scalars in a register each, memory of up to a word as an integer, and more through a pointer. The
 * debug information does not say which it chose, so this works it out again from the layout.
 */
#include "fetch/rust_result.h"

#include "object/dwarf/die.h"

enum {
    WORD = sizeof(uint64_t),
    OLDEST_RELEASE = 63, /* 1.63; earlier ones return two words of memory in registers */
    MIXING_RELEASE = 78, /* from which variants may differ in sign, or in being pointers */
};

struct scalar {
    const struct type *type;
    uint64_t offset;
    bool is_flag; /* only its lowest bit is defined */
};

enum sort {
    SORT_EMPTY,
    SORT_SCALAR,
    SORT_PAIR,
    SORT_MEMORY,
    SORT_UNKNOWN,
};

struct sorted {
    enum sort sort;
    struct scalar scalars[2];
};

static struct sorted sort_type(const struct type *type, uint64_t offset, unsigned release);

/* The fields of a struct or of one variant. Those without a size do not count. */
static struct sorted sort_fields(const struct type *type, uint64_t offset, unsigned release)
{
    size_t count;
    const struct member *members = type_members(type, &count);
    struct sorted all = {.sort = SORT_EMPTY};
    for (const struct member *member = members; member < members + count; member++) {
        struct sorted field = sort_type(member->type, offset + member->bit_offset / 8, release);
        if (field.sort == SORT_UNKNOWN)
            return field;
        if (all.sort == SORT_EMPTY) {
            all = field;
        } else if (all.sort == SORT_SCALAR && field.sort == SORT_SCALAR) {
            bool is_later = field.scalars[0].offset > all.scalars[0].offset;
            all.scalars[!is_later] = all.scalars[0];
            all.scalars[is_later] = field.scalars[0];
            all.sort = SORT_PAIR;
        } else if (field.sort != SORT_EMPTY) {
            all.sort = SORT_MEMORY;
        }
    }
    return all;
}

static bool are_alike(struct scalar a, struct scalar b, unsigned release)
{
    if (a.offset != b.offset || a.type->size != b.type->size ||
        (a.type->kind == TYPE_FLOAT) != (b.type->kind == TYPE_FLOAT))
        return false;
    return release >= MIXING_RELEASE ||
           (a.type->is_signed == b.type->is_signed &&
            (a.type->kind == TYPE_POINTER) == (b.type->kind == TYPE_POINTER));
}

/* With a tag of its own, an enum is a pair if the variants have at most one scalar, all alike. */
static struct sorted sort_tagged(const struct member *members, size_t count, uint64_t offset,
                                 unsigned release)
{
    struct sorted all = {SORT_SCALAR,
                         {{members->type, offset + members->bit_offset / 8,
                           count == 3 && members[1].selector + members[2].selector == 1}}};
    for (size_t i = 1; i < count; i++) {
        struct sorted fields = sort_fields(members[i].type, offset, release);
        if (fields.sort == SORT_EMPTY)
            continue;
        if (fields.sort != SORT_SCALAR)
            return (struct sorted){.sort = MAX(fields.sort, SORT_MEMORY)};
        if (all.sort == SORT_PAIR && !are_alike(all.scalars[1], fields.scalars[0], release))
            return (struct sorted){.sort = SORT_MEMORY};
        fields.scalars[0].is_flag &= all.sort != SORT_PAIR || all.scalars[1].is_flag;
        all.scalars[1] = fields.scalars[0];
        all.sort = SORT_PAIR;
    }
    return all;
}

/* Any other enum hides its tag in a field. It is sorted as its variant with fields, if that is one.
 */
static struct sorted sort_enum(const struct member *members, size_t count, uint64_t offset,
                               unsigned release)
{
    bool has_tag = members->is_discriminant;
    for (size_t i = 0; i < count; i++)
        has_tag &= !members[i].is_default_variant;
    if (has_tag)
        return sort_tagged(members, count, offset, release);
    struct sorted all = {.sort = SORT_EMPTY};
    for (size_t i = members->is_discriminant; i < count; i++) {
        struct sorted fields = sort_fields(members[i].type, offset, release);
        if (all.sort == SORT_EMPTY)
            all = fields;
        else if (fields.sort != SORT_EMPTY)
            all.sort = MAX(MAX(all.sort, fields.sort), SORT_MEMORY);
    }
    for (size_t i = 0; i < COUNT_OF(all.scalars) && members->is_discriminant; i++)
        all.scalars[i].is_flag &= all.scalars[i].offset != offset + members->bit_offset / 8;
    return all;
}

static bool has_two_values(const struct type *type)
{
    Dwarf_Die die = type->die;
    uint64_t seen = 0;
    if (type->kind != TYPE_ENUM)
        return type->kind == TYPE_BOOL;
    DIE_EACH_CHILD (child, &die)
        seen |= 1U << MIN(die_number(&child, DW_AT_const_value, 2), 2);
    return seen == 3;
}

static struct sorted sort_type(const struct type *type, uint64_t offset, unsigned release)
{
    if (type->is_incomplete || type->is_vector || type->kind == TYPE_UNION)
        return (struct sorted){.sort = SORT_UNKNOWN};
    if (!type->size || type->kind == TYPE_ARRAY)
        return (struct sorted){.sort = type->size ? SORT_MEMORY : SORT_EMPTY};
    if (type->kind != TYPE_STRUCT)
        return (struct sorted){type->size > WORD ? SORT_UNKNOWN : SORT_SCALAR,
                               {{type, offset, has_two_values(type)}}};
    size_t count;
    const struct member *members = type_members(type, &count);
    struct sorted sorted = count && (members->is_discriminant || members->is_variant)
                               ? sort_enum(members, count, offset, release)
                               : sort_fields(type, offset, release);
    if (sorted.sort != SORT_SCALAR && sorted.sort != SORT_PAIR)
        return sorted;
    /* Packing or a larger alignment makes it memory. */
    Dwarf_Die die = type->die;
    uint64_t first = sorted.scalars[0].type->size;
    uint64_t second = sorted.sort == SORT_PAIR ? sorted.scalars[1].type->size : 0;
    uint64_t alignment = MAX(first, second);
    if (type->size != (second ? 2 : 1) * alignment ||
        die_number(&die, DW_AT_alignment, alignment) != alignment ||
        sorted.scalars[0].offset != offset)
        sorted.sort = SORT_MEMORY;
    return sorted;
}

/* The N of 1.N, or 0. */
static unsigned release_of(const struct fetch_site *site)
{
    static const char before[] = "rustc version 1.";
    const char *producer = die_text(unit_die(site->function->unit), DW_AT_producer);
    const char *version = producer ? strstr(producer, before) : NULL;
    return version ? (unsigned)strtoul(version + strlen(before), NULL, 10) : 0;
}

/* The optimiser drops a half of a pair that no caller uses, and may not say so. */
static bool sets_second_register(const struct fetch_site *site)
{
    if (!site->code)
        return false;
    struct cursor code = object_bytes_at(site->object, site->code->address);
    return abi_code_may_set_second_result(
        cursor_over(code.at, MIN(cursor_left(&code), site->code->size)));
}

struct location site_rust_result(const struct fetch_site *site, const struct type *type)
{
    struct pool *pool = site->pool;
    unsigned release = release_of(site);
    struct sorted sorted = sort_type(type, 0, release);
    if (release < OLDEST_RELEASE || sorted.sort == SORT_UNKNOWN || sorted.sort == SORT_EMPTY)
        return (struct location){0};
    if (sorted.sort == SORT_MEMORY)
        return type->size <= WORD ? abi_scalar_result(pool, false, 0) : abi_result_in_memory(pool);
    size_t count = sorted.sort == SORT_PAIR ? 2 : 1;
    struct piece pieces[2];
    unsigned taken[2] = {0};
    for (size_t i = 0; i < count; i++) {
        struct scalar scalar = sorted.scalars[i];
        bool is_real = scalar.type->kind == TYPE_FLOAT;
        const struct ir *bits =
            location_read(pool, abi_scalar_result(pool, is_real, taken[is_real]++), 64);
        if (scalar.is_flag && scalar.type->size == 1)
            bits = ir_with(pool, FETCH_AND, bits, 1);
        pieces[i] = (struct piece){PIECE_VALUE, type->size / count * 8, .ir = bits};
    }
    if (taken[false] == 2 && !sets_second_register(site))
        return (struct location){0};
    return location_of_pieces(pool, pieces, count);
}
