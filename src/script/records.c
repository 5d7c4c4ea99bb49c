/* The type of a struct or an array of C, with a copy of all that is needed to show one. */
#include "base/vector.h"
#include "fetch/compile/compiler.h"
#include "runtime/script/code.h"
#include "script/types.h"

enum {
    WORD = sizeof(uint64_t),
    DEEPEST_RECORD = 32
};

struct describer {
    struct pool *pool;
    bool names_enums;
};

typedef VECTOR(struct record_part) part_vector;

static struct record_part part_of(struct describer describer, const struct type *type,
                                  unsigned depth);

static struct record_part part_of_member(struct describer describer, const struct member *member,
                                         uint64_t bit_offset, unsigned depth)
{
    struct record_part part = part_of(describer, member->type, depth + 1);
    part.name = member->name ? pool_text(describer.pool, member->name, strlen(member->name)) : NULL;
    part.bit_offset = bit_offset + member->bit_offset;
    part.bit_size = member->bit_size ? member->bit_size : part.bit_size;
    part.selector = member->selector;
    part.is_default = member->is_default_variant;
    return part;
}

static bool is_shown(const struct member *member)
{
    return !member->has_computed_place && (member->type->size || member->bit_size) &&
           !(member->name && strncmp(member->name, "_vptr", strlen("_vptr")) == 0);
}

/* The members of bases and of anonymous structs stand among the others. */
static void add_parts(struct describer describer, const struct type *type, uint64_t bit_offset,
                      unsigned depth, part_vector *out)
{
    size_t count;
    const struct member *members = type_members(type, &count);
    for (size_t i = 0; i < count && depth < DEEPEST_RECORD; i++) {
        const struct member *member = &members[i];
        if (!is_shown(member))
            continue;
        if (member->is_base || (!member->name && !member->is_discriminant))
            add_parts(describer, member->type, bit_offset + member->bit_offset, depth + 1, out);
        else
            VECTOR_PUSH(out, part_of_member(describer, member, bit_offset, depth));
    }
}

static struct record_part part_of(struct describer describer, const struct type *type,
                                  unsigned depth)
{
    struct pool *pool = describer.pool;
    struct record_part part = {type->is_signed ? PART_SIGNED : PART_UNSIGNED,
                               .bit_size = type->size * 8};
    if (type_is_aggregate(type)) {
        SCOPED_FREE part_vector members = {0};
        add_parts(describer, type, 0, depth, &members);
        part.kind = members.count && !members.items[0].name ? PART_CHOICE : PART_STRUCT;
        part.count = members.count;
        part.members = pool_copy(pool, members.items, members.count * sizeof *members.items);
    } else if (type->kind == TYPE_ARRAY && type->target->is_char) {
        part.kind = PART_STRING;
    } else if (type->kind == TYPE_ARRAY || type->size > WORD) {
        /* A number that is too wide is shown as its bytes. */
        const struct type *element =
            type->kind == TYPE_ARRAY && depth < DEEPEST_RECORD ? type->target : type_integer(1, 0);
        struct record_part first = part_of(describer, element, depth + 1);
        part.kind = PART_ARRAY;
        part.count = element->size ? type->size / element->size : 0;
        part.members = pool_copy(pool, &first, sizeof first);
    } else if (type_is_float_or_double(type)) {
        part.kind = PART_REAL;
    } else if (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE) {
        part.kind = PART_POINTER;
    } else if (type->kind == TYPE_ENUM && type->info && describer.names_enums) {
        uint32_t count;
        part.enumerators = enumerators_of_type(pool, type, &count);
        part.count = count;
    }
    return part;
}

const struct script_type *script_record(struct pool *pool, const struct type *c_type,
                                        bool names_enums)
{
    struct record_part shape = part_of((struct describer){pool, names_enums}, c_type, 0);
    struct script_type type = {KIND_RECORD,      (uint32_t)MAX((c_type->size + 7) / WORD, 1),
                               c_type->size,     .is_own = names_enums,
                               .c_type = c_type, .shape = pool_copy(pool, &shape, sizeof shape)};
    return pool_copy(pool, &type, sizeof type);
}
