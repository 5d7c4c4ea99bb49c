#include "script/syntax/c_layout.h"

enum {
    MAX_NESTING = 64 /* of structs and arrays, so that whatever goes through them may recurse */
};

#define MAX_TYPE_SIZE (1ULL << 40)

/* What `struct type` has no room for. */
struct layout {
    uint64_t alignment;
    unsigned nesting;
};

static struct layout layout_of(const struct script_tree *tree, const struct type *type)
{
    const struct layout *known = map_get_pointer(&tree->declarations->layouts, (uintptr_t)type);
    if (known || (type->kind != TYPE_ARRAY && !type->member_source))
        return known ? *known : (struct layout){.alignment = MAX(type->size, 1)};
    /* One of the kernel's. */
    size_t count;
    const struct member *members = type_members(type, &count);
    uint64_t alignment = type->kind == TYPE_ARRAY ? layout_of(tree, type->target).alignment : 1;
    for (size_t i = 0; i < count; i++)
        alignment = MAX(alignment, layout_of(tree, members[i].type).alignment);
    return (struct layout){.alignment =
                               type->size ? MIN(alignment, type->size & -type->size) : alignment};
}

static void remember(struct script_tree *tree, const struct type *type, struct layout layout)
{
    map_put_pointer(&tree->declarations->layouts, (uintptr_t)type,
                    pool_copy(&tree->pool, &layout, sizeof layout));
}

uint64_t layout_alignment(const struct script_tree *tree, const struct type *type)
{
    return layout_of(tree, type).alignment;
}

static struct sonde_error *check_limits(const struct script_tree *tree, const struct token *place,
                                        __uint128_t size, struct layout layout)
{
    if (size > MAX_TYPE_SIZE)
        return token_error(tree, place, "this type is too large");
    if (layout.nesting > MAX_NESTING)
        return token_error(tree, place, "structs and arrays may be nested at most %d deep",
                           MAX_NESTING);
    return NULL;
}

/* The alignment, in bytes, that a member asks of the struct or union around it. */
static uint64_t field_alignment(const struct field *field, uint64_t natural, bool is_packed,
                                uint64_t pack)
{
    uint64_t alignment = MAX(is_packed ? 1 : natural, field->attributes.alignment);
    if (field->is_bit_field && pack)
        alignment = MAX(alignment, natural);
    return pack ? MIN(alignment, pack) : alignment;
}

/* Where a bit-field starts, if the member before it ends at the bit `end`. */
static uint64_t place_bits(const struct field *field, uint64_t natural, bool is_packed,
                           uint64_t pack, uint64_t end)
{
    uint64_t unit = natural * 8, asked = field->attributes.alignment;
    if (!field->width)
        return align_up(end, unit);
    if (asked)
        end = align_up(end, 8 * (pack ? MIN(asked, pack) : asked));
    bool straddles = end % unit + field->width > field->type->size * 8;
    return straddles && !is_packed && !pack ? align_up(end, unit) : end;
}

struct sonde_error *layout_aggregate(struct script_tree *tree, const struct token *place,
                                     const struct field *fields, size_t count,
                                     struct attributes attributes, uint64_t pack, struct type *out)
{
    struct member *members = pool_allocate(&tree->pool, count * sizeof *members);
    struct layout whole = {.alignment = MAX(attributes.alignment, 1)};
    size_t member_count = 0;
    uint64_t bits = 0;
    for (const struct field *field = fields; field < fields + count; field++) {
        struct layout part = layout_of(tree, field->type);
        bool is_packed = attributes.is_packed || field->attributes.is_packed;
        uint64_t alignment = field_alignment(field, part.alignment, is_packed, pack);
        uint64_t end = out->kind == TYPE_UNION ? 0 : bits;
        uint64_t start = field->is_bit_field
                             ? place_bits(field, part.alignment, is_packed, pack, end)
                             : align_up(end, alignment * 8);
        bits = MAX(bits, start + (field->is_bit_field ? field->width : field->type->size * 8));
        whole.nesting = MAX(whole.nesting, part.nesting + 1);
        TRY(check_limits(tree, place, bits / 8, whole));
        if (field->is_bit_field && !field->name)
            continue;
        whole.alignment = MAX(whole.alignment, alignment);
        members[member_count++] = (struct member){.name = field->name,
                                                  .type = field->type,
                                                  .bit_offset = start,
                                                  .bit_size = field->width};
    }
    out->size = align_up(align_up(bits, 8) / 8, whole.alignment);
    out->members = members;
    out->member_count = member_count;
    out->is_incomplete = false;
    remember(tree, out, whole);
    return NULL;
}

struct sonde_error *layout_array(struct script_tree *tree, const struct token *place,
                                 uint64_t count, const struct type **type)
{
    const struct type *element = *type;
    if (element->is_incomplete || element->kind == TYPE_VOID || element->kind == TYPE_FUNCTION)
        return token_error(tree, place, "the size of %s is not known, so there is no array of it",
                           element->name);
    struct layout layout = layout_of(tree, element);
    layout.nesting++;
    TRY(check_limits(tree, place, (__uint128_t)MAX(element->size, 1) * count, layout));
    *type = type_array_of(&tree->pool, element, count);
    remember(tree, *type, layout);
    return NULL;
}

struct sonde_error *layout_resize(struct script_tree *tree, const struct token *place,
                                  struct attributes attributes, const struct type **type)
{
    if (attributes.mode_size > sizeof(uint64_t) && type_is_integral(*type))
        *type = script_find_type(tree, (*type)->is_signed ? "__int128" : "unsigned __int128");
    else if (attributes.mode_size && type_is_integral(*type))
        *type = type_integer(attributes.mode_size, (*type)->is_signed);
    if (!attributes.vector_size)
        return NULL;
    TRY(layout_array(tree, place, attributes.vector_size / MAX((*type)->size, 1), type));
    struct layout layout = layout_of(tree, *type);
    layout.alignment = MIN(attributes.vector_size, _Alignof(max_align_t));
    remember(tree, *type, layout);
    return NULL;
}

const struct type *layout_alias(struct script_tree *tree, const char *name,
                                const struct type *target, uint64_t alignment)
{
    /* A copy would miss the definition that may follow. */
    if (target->is_incomplete)
        return target;
    struct type *alias = pool_copy(&tree->pool, target, sizeof *target);
    alias->name = name;
    alias->is_text &= !strchr(name, '8');
    alias->is_char &= alias->is_text;
    struct layout layout = layout_of(tree, target);
    layout.alignment = alignment ? alignment : layout.alignment;
    remember(tree, alias, layout);
    return alias;
}

const struct type *layout_find_member(const struct type *type, const char *name, uint64_t *bits)
{
    for (size_t i = 0; i < type->member_count; i++) {
        const struct member *member = &type->members[i];
        const struct type *found = !member->name ? layout_find_member(member->type, name, bits)
                                   : strcmp(member->name, name) == 0 ? member->type
                                                                     : NULL;
        if (found) {
            *bits += member->bit_offset;
            return found;
        }
    }
    return NULL;
}
