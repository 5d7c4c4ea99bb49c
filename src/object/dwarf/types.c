#include "object/dwarf/types.h"

#include "base/text.h"
#include "object/dwarf/index.h"
#include "object/dwarf/internal.h"

#include <inttypes.h>

static const struct type *convert(struct debug_info *info, Dwarf_Die *die, int depth);

const struct type *type_pointer_to(struct pool *pool, const struct type *target)
{
    struct type *type = POOL_NEW(pool, struct type);
    const char *star = strrchr(target->name, '*');
    *type = (struct type){.kind = TYPE_POINTER, .size = sizeof(uint64_t), .target = target};
    type->name = pool_format(pool, "%s%s", target->name, star && !star[1] ? "*" : " *");
    return type;
}

const struct type *type_array_of(struct pool *pool, const struct type *element, uint64_t count)
{
    struct type *type = POOL_NEW(pool, struct type);
    *type = (struct type){
        .kind = TYPE_ARRAY, .size = element->size * count, .target = element, .count = count};
    int stem = (int)strcspn(element->name, "[");
    type->name = pool_format(pool, "%.*s[%.0" PRIu64 "]%s", stem, element->name, count,
                             element->name + stem);
    return type;
}

bool attribute_constant(Dwarf_Attribute *attribute, uint64_t *out)
{
    unsigned form = dwarf_whatform(attribute);
    if (form == DW_FORM_sdata || form == DW_FORM_implicit_const)
        return dwarf_formsdata(attribute, (Dwarf_Sword *)out) == 0;
    return form != DW_FORM_sec_offset && form != DW_FORM_loclistx &&
           dwarf_formudata(attribute, out) == 0;
}

static const struct type *target_of(struct debug_info *info, Dwarf_Die *die, int depth)
{
    Dwarf_Die target;
    return die_reference(die, DW_AT_type, &target) ? convert(info, &target, depth + 1) : &type_void;
}

static void describe_number(struct type *type, Dwarf_Die *die, uint64_t encoding)
{
    bool is_float = encoding == DW_ATE_float || encoding == DW_ATE_decimal_float;
    type->kind = encoding == DW_ATE_boolean ? TYPE_BOOL : is_float ? TYPE_FLOAT : TYPE_INTEGER;
    type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    type->is_text = encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char;
    type->is_char = type->is_text && strcmp(type->name, "char") == 0;
    type->is_opaque = encoding == DW_ATE_decimal_float || (is_float && strstr(type->name, "bf16"));
    type->is_big_endian = die_number(die, DW_AT_endianity, DW_END_default) == DW_END_big;
    type->is_scaled = encoding == DW_ATE_signed_fixed || encoding == DW_ATE_unsigned_fixed ||
                      encoding == DW_ATE_packed_decimal || encoding == DW_ATE_numeric_string;
    type->is_quad = encoding == DW_ATE_float && strstr(type->name, "128");
}

static void describe_base(struct type *type, Dwarf_Die *die)
{
    enum {
        COMPLEX_INTEGER = DW_ATE_lo_user /* as gcc and clang use it */
    };
    uint64_t encoding = die_number(die, DW_AT_encoding, DW_ATE_unsigned);
    if (encoding != DW_ATE_complex_float && encoding != COMPLEX_INTEGER) {
        describe_number(type, die, encoding);
        return;
    }
    struct type *part = POOL_NEW(&type->info->pool, struct type);
    const char *space = strchr(type->name, ' ');
    *part = (struct type){.name = space ? space + 1 : type->name, .size = type->size / 2};
    describe_number(part, die,
                    encoding == DW_ATE_complex_float ? DW_ATE_float
                    : strstr(type->name, "unsigned") ? DW_ATE_unsigned
                                                     : DW_ATE_signed);
    type->kind = TYPE_ARRAY;
    type->is_complex = true;
    type->count = 2;
    type->target = part;
}

uint64_t subrange_lower_bound(Dwarf_Die *subrange)
{
    Dwarf_Attribute attribute;
    uint64_t given;
    Dwarf_Sword usual;
    if (attribute_constant(dwarf_attr(subrange, DW_AT_lower_bound, &attribute), &given))
        return given;
    return dwarf_default_lower_bound(die_language(subrange), &usual) == 0 ? (uint64_t)usual : 0;
}

static uint64_t subrange_count(Dwarf_Die *subrange)
{
    Dwarf_Attribute attribute;
    uint64_t number;
    if (attribute_constant(dwarf_attr(subrange, DW_AT_count, &attribute), &number))
        return number;
    if (dwarf_attr(subrange, DW_AT_lower_bound, &attribute) &&
        !attribute_constant(&attribute, &number))
        return 0;
    if (attribute_constant(dwarf_attr(subrange, DW_AT_upper_bound, &attribute), &number))
        return number + 1 - subrange_lower_bound(subrange);
    return 0;
}

/* From the dimension `subrange` on. It is the outermost, unless the array is stored by columns. */
static const struct type *array_from(struct debug_info *info, Dwarf_Die *subrange,
                                     const struct type *element, bool by_columns, int depth)
{
    Dwarf_Die next;
    bool has_next = depth < DIE_MAX_DEPTH && dwarf_siblingof(subrange, &next) == 0;
    if (has_next && !by_columns)
        element = array_from(info, &next, element, false, depth + 1);
    struct type *type =
        (struct type *)type_array_of(&info->pool, element, subrange_count(subrange));
    type->die = *subrange;
    return has_next && by_columns ? array_from(info, &next, type, true, depth + 1) : type;
}

static void describe_enum(struct type *type, Dwarf_Die *die, const struct type *underlying)
{
    type->kind = TYPE_ENUM;
    type->is_signed = underlying->is_signed || die_number(die, DW_AT_encoding, 0) == DW_ATE_signed;
    type->size = type->size ? type->size : underlying->size;
}

static void name_with_keyword(struct type *type, Dwarf_Die *die, const char *keyword)
{
    const char *name = dwarf_diename(die);
    if (!name || language_is_c(die_language(die)))
        type->name = pool_format(&type->info->pool, "%s %s", keyword, name ? name : "{...}");
}

static void describe_alias(struct type *type, Dwarf_Die *die, const struct type *target)
{
    int tag = dwarf_tag(die);
    struct pool *pool = &type->info->pool;
    const char *name = type->name;
    *type = *target;
    type->is_atomic |= tag == DW_TAG_atomic_type;
    type->is_scaled |= dwarf_hasattr(die, DW_AT_GNU_bias);
    if (tag == DW_TAG_typedef) {
        type->name = name;
        type->is_text &= !strchr(name, '8');
        type->is_char &= type->is_text;
    } else if (tag == DW_TAG_const_type && target->kind != TYPE_POINTER &&
               target->kind != TYPE_ARRAY) {
        type->name = pool_format(pool, "const %s", target->name);
    }
}

static void describe_pointer(struct type *type, Dwarf_Die *die, const struct type *target)
{
    struct pool *pool = &type->info->pool;
    *type = *type_pointer_to(pool, target);
    if (dwarf_tag(die) != DW_TAG_pointer_type) {
        type->kind = TYPE_REFERENCE;
        type->name = pool_format(pool, "%s &", target->name);
    } else if (dwarf_diename(die)) {
        type->name = dwarf_diename(die);
    }
}

static bool has_odd_stride(Dwarf_Die *die, uint64_t size)
{
    return (dwarf_hasattr(die, DW_AT_byte_stride) &&
            die_number(die, DW_AT_byte_stride, 0) != size) ||
           (dwarf_hasattr(die, DW_AT_bit_stride) &&
            die_number(die, DW_AT_bit_stride, 0) != size * 8);
}

static bool has_gaps(Dwarf_Die *array, const struct type *element)
{
    DIE_EACH_CHILD (subrange, array)
        if (has_odd_stride(&subrange, element->size))
            return true;
    return has_odd_stride(array, element->size);
}

/* clang leaves std::string to the library's debug information. Its size is part of the ABI. */
static uint64_t size_of_declared(const struct type *type, Dwarf_Die *die)
{
    SCOPED_BUFFER scratch = {0};
    if (!text_starts_with(type->name, "basic_string<"))
        return type->size;
    const char *name = die_qualified_name(die, &scratch);
    return text_starts_with(name, "std::__cxx11::") ? 4 * sizeof(uint64_t)
           : text_starts_with(name, "std::__1::")   ? 3 * sizeof(uint64_t)
                                                    : type->size;
}

static void describe(struct type *type, Dwarf_Die *die, const struct type *target)
{
    Dwarf_Die subrange;
    int tag = dwarf_tag(die);
    if (tag == DW_TAG_base_type) {
        describe_base(type, die);
    } else if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
               tag == DW_TAG_rvalue_reference_type) {
        describe_pointer(type, die, target);
    } else if (tag == DW_TAG_array_type && dwarf_child(die, &subrange) == 0) {
        bool by_columns = die_number(die, DW_AT_ordering, DW_ORD_row_major) == DW_ORD_col_major;
        *type = *array_from(type->info, &subrange, target, by_columns, 0);
        type->is_scattered = dwarf_hasattr(die, DW_AT_data_location) || has_gaps(die, target);
        type->is_vector = die_flag(die, DW_AT_GNU_vector);
    } else if (tag == DW_TAG_enumeration_type) {
        describe_enum(type, die, target);
        name_with_keyword(type, die, "enum");
    } else if (tag_is_aggregate(tag)) {
        type->kind = tag == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT;
        type->is_incomplete = dwarf_hasattr(die, DW_AT_declaration);
        type->size = type->is_incomplete ? size_of_declared(type, die) : type->size;
        name_with_keyword(type, die, tag == DW_TAG_union_type ? "union" : "struct");
    } else if (tag == DW_TAG_subroutine_type && die_language(die) == DW_LANG_Go) {
        /* There it describes a variable, which points to a closure. */
        *type = *type_pointer_to(&type->info->pool, &type_void);
    } else if (tag == DW_TAG_subroutine_type) {
        type->kind = TYPE_FUNCTION;
        type->name = "function";
    } else if (tag == DW_TAG_ptr_to_member_type || tag == DW_TAG_unspecified_type) {
        *type = *type_pointer_to(&type->info->pool, &type_void);
        type->size = target->kind == TYPE_FUNCTION ? 2 * type->size : type->size;
    } else {
        describe_alias(type, die, target);
    }
}

static const struct type *convert(struct debug_info *info, Dwarf_Die *die, int depth)
{
    struct type *type = map_get_pointer(&info->types, (uintptr_t)die->addr);
    if (type)
        return type;
    if (depth > DIE_MAX_DEPTH)
        return &type_void;
    Dwarf_Die definition;
    if (die_reference(die, DW_AT_signature, &definition))
        return convert(info, &definition, depth + 1);

    const char *name = dwarf_diename(die);
    type = POOL_NEW(&info->pool, struct type);
    *type = (struct type){.name = name ? name : "?", .die = *die, .info = info};
    type->size = die_number(die, DW_AT_byte_size, 0);
    describe(type, die, target_of(info, die, depth));
    map_put_pointer(&info->types, (uintptr_t)die->addr, type);
    return type;
}

const struct type *type_from_die(struct debug_info *info, Dwarf_Die *die)
{
    return convert(info, die, 0);
}

const struct type *type_of(struct debug_info *info, Dwarf_Die *die)
{
    return target_of(info, die, 0);
}

struct definition_search {
    const struct type *declaration;
    const char *name;
    const struct type *found;
};

static void consider_definition(void *data, Dwarf_Die *die)
{
    struct definition_search *search = data;
    SCOPED_BUFFER name = {0};
    if (!search->found && tag_is_aggregate(dwarf_tag(die)) &&
        strcmp(die_qualified_name(die, &name), search->name) == 0)
        search->found = type_from_die(search->declaration->info, die);
}

const struct type *type_complete(const struct type *type)
{
    Dwarf_Die die = type->die;
    if (!type->is_incomplete || !die.addr || !dwarf_diename(&die))
        return type;
    SCOPED_BUFFER name = {0};
    struct definition_search search = {type, die_qualified_name(&die, &name), NULL};
    debug_each_global(type->info, dwarf_diename(&die), consider_definition, &search);
    return search.found ? search.found : type;
}
