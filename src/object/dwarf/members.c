/* What structs, unions and classes are made of. */
#include "object/dwarf/internal.h"
#include "object/dwarf/types.h"

/* A damaged struct can contain itself, and each level of nested unions can double their parts. */
#define MAX_PARTS (1U << 20)

struct layout {
    const struct member *members;
    size_t count;
    uint32_t parts; /* its members, theirs, and so on; too many until it has been read */
};

static void place_member(struct member *member, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    uint64_t offset = 0;
    if (dwarf_attr(die, DW_AT_data_member_location, &attribute) &&
        !attribute_constant(&attribute, &offset)) {
        if (dwarf_getlocation(&attribute, &operations, &count) == 0 && count == 1 &&
            operations[0].atom == DW_OP_plus_uconst)
            offset = operations[0].number;
        else
            member->has_computed_place = true;
    }
    member->bit_size = (uint32_t)die_number(die, DW_AT_bit_size, 0);
    member->bit_offset = die_number(die, DW_AT_data_bit_offset, offset * 8);
    /* The older attribute counts from the top bit of a storage unit. */
    uint64_t from_top;
    if (attribute_constant(dwarf_attr(die, DW_AT_bit_offset, &attribute), &from_top))
        member->bit_offset +=
            die_number(die, DW_AT_byte_size, member->type->size) * 8 - from_top - member->bit_size;
}

typedef VECTOR(struct member) member_vector;

static uint64_t selector_of(Dwarf_Attribute *attribute)
{
    uint64_t halves[2] = {0};
    Dwarf_Block block;
    if (dwarf_formblock(attribute, &block) == 0)
        memcpy(halves, block.data, MIN(block.length, sizeof halves));
    else
        attribute_constant(attribute, &halves[0]);
    return halves[0] ^ halves[1] * SELECTOR_FOLD;
}

static void read_members(struct debug_info *info, Dwarf_Die *parent, struct member model,
                         member_vector *members)
{
    DIE_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        struct member member = model;
        Dwarf_Attribute attribute;
        if (tag == DW_TAG_variant_part && !model.is_discriminant && !model.is_variant) {
            read_members(info, &child, (struct member){.is_discriminant = true}, members);
        } else if (tag == DW_TAG_variant && model.is_discriminant) {
            member = (struct member){.is_variant = true};
            member.is_default_variant = !dwarf_attr(&child, DW_AT_discr_value, &attribute);
            member.selector = member.is_default_variant ? 0 : selector_of(&attribute);
            read_members(info, &child, member, members);
        } else if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
                   !dwarf_hasattr(&child, DW_AT_declaration)) {
            member.die = child;
            member.type = type_complete(type_of(info, &child));
            member.is_base = tag == DW_TAG_inheritance;
            member.name = member.is_base ? member.type->name : dwarf_diename(&child);
            place_member(&member, &child);
            VECTOR_PUSH(members, member);
        }
    }
}

static const struct layout *layout_of(const struct type *type);

static uint32_t parts_of(const struct type *type)
{
    while (type->kind == TYPE_ARRAY)
        type = type->target;
    if (!type_is_aggregate(type) || !type->info)
        return 0;
    return type->info->open_layouts < DIE_MAX_DEPTH ? layout_of(type)->parts : MAX_PARTS;
}

static const struct layout *layout_of(const struct type *type)
{
    static const struct type too_deep = {TYPE_STRUCT, "a struct that nests too deeply",
                                         .is_incomplete = true};
    struct debug_info *info = type->info;
    Dwarf_Die die = type->die;
    struct layout *layout = map_get_pointer(&info->layouts, (uintptr_t)die.addr);
    if (layout)
        return layout;
    layout = POOL_NEW(&info->pool, struct layout);
    layout->parts = MAX_PARTS;
    map_put_pointer(&info->layouts, (uintptr_t)die.addr, layout);

    SCOPED_FREE member_vector members = {0};
    read_members(info, &die, (struct member){0}, &members);
    uint32_t parts = (uint32_t)members.count;
    info->open_layouts++;
    VECTOR_EACH (member, &members) {
        uint32_t own = parts_of(member->type);
        if (parts + own < MAX_PARTS)
            parts += own;
        else
            member->type = &too_deep;
    }
    info->open_layouts--;
    size_t size = members.count * sizeof *members.items;
    *layout = (struct layout){pool_copy(&info->pool, members.items, size), members.count, parts};
    return layout;
}

const struct member *type_members(const struct type *type, size_t *count)
{
    if (type->member_source)
        return type->member_source->list(type->member_source, count);
    const struct layout *layout = type_is_aggregate(type) && type->info ? layout_of(type) : NULL;
    *count = layout ? layout->count : type->member_count;
    return layout ? layout->members : type->members;
}

enum special_member {
    NOT_SPECIAL,
    SPECIAL_DESTRUCTOR,
    SPECIAL_CONSTRUCTOR, /* that copies or moves */
    SPECIAL_MOVE_ASSIGNMENT,
};

/* The tag of the reference to its own class that is a method's only parameter, or 0. */
static int reference_taken(const struct type *type, Dwarf_Die *method)
{
    size_t count = 0;
    int tag = 0;
    DIE_EACH_CHILD (child, method) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter || die_flag(&child, DW_AT_artificial))
            continue;
        const struct type *parameter = type_of(type->info, &child);
        Dwarf_Die reference;
        if (parameter->kind == TYPE_REFERENCE && parameter->target->die.addr == type->die.addr &&
            die_reference(&child, DW_AT_type, &reference) &&
            dwarf_peel_type(&reference, &reference) == 0)
            tag = dwarf_tag(&reference);
        count++;
    }
    return count == 1 ? tag : 0;
}

static enum special_member kind_of_member(const struct type *type, Dwarf_Die *method)
{
    Dwarf_Die class = type->die;
    const char *name = dwarf_diename(method);
    const char *class_name = dwarf_diename(&class);
    if (dwarf_tag(method) != DW_TAG_subprogram || !name || !class_name ||
        die_flag(method, DW_AT_artificial))
        return NOT_SPECIAL;
    if (name[0] == '~')
        return SPECIAL_DESTRUCTOR;
    if (strcmp(name, "operator=") == 0 &&
        reference_taken(type, method) == DW_TAG_rvalue_reference_type)
        return SPECIAL_MOVE_ASSIGNMENT;
    bool constructs =
        strlen(name) == strcspn(class_name, "<") && strncmp(name, class_name, strlen(name)) == 0;
    return constructs && reference_taken(type, method) ? SPECIAL_CONSTRUCTOR : NOT_SPECIAL;
}

bool type_is_trivial(const struct type *type)
{
    Dwarf_Die die = type->die;
    uint64_t convention = die_number(&die, DW_AT_calling_convention, 0);
    if (convention)
        return convention == DW_CC_pass_by_value;
    bool has_implicit_copy = true;
    bool has_declared_copy = false;
    DIE_EACH_CHILD (child, &die) {
        if (die_number(&child, DW_AT_virtuality, DW_VIRTUALITY_none) != DW_VIRTUALITY_none)
            return false;
        enum special_member kind = kind_of_member(type, &child);
        has_implicit_copy &= kind != SPECIAL_CONSTRUCTOR && kind != SPECIAL_MOVE_ASSIGNMENT;
        if ((kind != SPECIAL_CONSTRUCTOR && kind != SPECIAL_DESTRUCTOR) ||
            die_flag(&child, DW_AT_deleted))
            continue;
        if (die_number(&child, DW_AT_defaulted, DW_DEFAULTED_no) != DW_DEFAULTED_in_class)
            return false;
        has_declared_copy |= kind == SPECIAL_CONSTRUCTOR;
    }
    return has_implicit_copy || has_declared_copy;
}
