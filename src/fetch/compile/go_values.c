/* Go's strings and slices, and the way to its interfaces and maps. */
#include "fetch/compile/go.h"
#include "fetch/compile/lookup.h"
#include "object/dwarf/die.h"
#include "object/go_types.h"

#define WORD_BITS 64

const struct type go_word = {TYPE_INTEGER, "word", sizeof(uint64_t), .is_signed = true};
const struct type go_string = {TYPE_STRUCT, "string", .size = 2 * sizeof(uint64_t)};

/* By its members, since a named string or slice has a struct of that name. */
static bool is_built_in(const struct type *type, const char *first_member, size_t member_count)
{
    enum {
        KIND_ATTRIBUTE = 0x2900,
    };
    Dwarf_Die die = type->die;
    if (type->kind != TYPE_STRUCT || !die.addr ||
        die_number(&die, KIND_ATTRIBUTE, GO_KIND_STRUCT) == GO_KIND_STRUCT)
        return false;
    size_t count;
    const struct member *members = type_members(type, &count);
    return count == member_count && members->name && strcmp(members->name, first_member) == 0;
}

static bool is_slice(const struct type *type)
{
    return is_built_in(type, "array", 3);
}

static void view_results(struct compiler *compiler, struct operand whole, struct view *out)
{
    size_t count = whole.type->member_count;
    struct operand *parts = pool_allocate(compiler->pool, count * sizeof *parts);
    for (size_t i = 0; i < count; i++)
        parts[i] = operand_member(compiler, whole, &whole.type->members[i]);
    *out = (struct view){VIEW_TUPLE, whole, .parts = parts, .part_count = (uint32_t)count};
}

bool go_claims(const struct type *type)
{
    return type == &go_string || type->is_tuple || go_is_map(type);
}

bool go_view(struct compiler *compiler, struct operand whole, struct view *out)
{
    if (whole.type->is_tuple) {
        view_results(compiler, whole, out);
        return true;
    }
    if (whole.type == &go_string) {
        struct location length = location_advance(whole.location, WORD_BITS);
        *out = view_sequence(compiler, type_integer(1, false), whole.location,
                             location_read(compiler->pool, length, WORD_BITS), true);
        return true;
    }
    if (go_is_map(whole.type))
        return go_map_view(compiler, whole, out);
    bool is_text = is_built_in(whole.type, "str", 2);
    if ((!is_text && !is_slice(whole.type)) ||
        !view_from_members(compiler, whole, is_text ? "str" : "array", "len", NULL, out))
        return false;
    out->is_text = is_text;
    return true;
}

const struct ir *go_presence(struct compiler *compiler, struct operand operand)
{
    if (!go_is_interface(operand.type) && !is_slice(operand.type))
        return NULL;
    return ir_with(compiler->pool, FETCH_NOT_EQUAL,
                   location_read(compiler->pool, operand.location, WORD_BITS), 0);
}

bool go_find_member(struct compiler *compiler, struct operand outer, const char *name,
                    struct operand *out)
{
    if (go_is_map(outer.type) && view_of(compiler, outer).kind == VIEW_COLLECTION)
        return !view_element(compiler, outer, (struct key){NULL, name, strlen(name)}, out);
    return go_find_interface_member(compiler, outer, name, out);
}
