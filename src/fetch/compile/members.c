/* The members of a struct: where each is, what it is called, and which one a name means. */
#include "fetch/compile/compiler.h"

#include "base/text.h"
#include "object/dwarf/die.h"
#include "stream/value.h"

struct operand operand_member(struct compiler *compiler, struct operand outer,
                              const struct member *member)
{
    struct location location = location_advance(outer.location, member->bit_offset);
    if (member->has_computed_place) {
        const struct ir *address = operand_address(compiler, outer);
        location = address ? compiler->scope->locate_member(compiler, member, address)
                           : (struct location){0};
    }
    if (member->type->is_scattered)
        location = (struct location){0};
    return (struct operand){
        .type = member->type, .location = location, .bit_size = member->bit_size};
}

const struct ir *operand_tag(struct compiler *compiler, struct operand discriminant)
{
    struct pool *pool = compiler->pool;
    uint64_t size = discriminant.type->size;
    discriminant.type = type_integer(MIN(MAX(size, 1), sizeof(uint64_t)), false);
    const struct ir *low = operand_bits(compiler, discriminant);
    if (size <= sizeof(uint64_t))
        return low;
    discriminant.location = location_advance(discriminant.location, 64);
    return ir_binary(
        pool, FETCH_XOR, low,
        ir_with(pool, FETCH_MULTIPLY, operand_bits(compiler, discriminant), SELECTOR_FOLD));
}

/* Whether a Rust enum holds this variant. */
static const struct ir *holds_variant(struct compiler *compiler, struct operand outer,
                                      const struct member *variant)
{
    struct pool *pool = compiler->pool;
    size_t count;
    const struct member *members = type_members(outer.type, &count);
    const struct ir *holds = ir_constant(pool, 1);
    if (!members[0].is_discriminant)
        return holds;
    struct operand discriminant = operand_member(compiler, outer, &members[0]);
    uint64_t size = MIN(MAX(discriminant.type->size, 1), sizeof(uint64_t));
    const struct ir *tag = operand_tag(compiler, discriminant);
    for (const struct member *other = members + 1; other < members + count; other++) {
        uint64_t selector = fetch_extend(other->selector, (unsigned)size * 8, false);
        if (other == variant && !variant->is_default_variant)
            return ir_with(pool, FETCH_EQUAL, tag, selector);
        if (other->is_variant && !other->is_default_variant)
            holds = ir_select(pool, ir_with(pool, FETCH_EQUAL, tag, selector), ir_constant(pool, 0),
                              holds);
    }
    return holds;
}

struct operand operand_named_member(struct compiler *compiler, struct operand outer,
                                    const struct member *member)
{
    struct operand inner = operand_member(compiler, outer, member);
    inner.is_held = member->is_variant ? holds_variant(compiler, outer, member) : NULL;
    if (member->is_variant)
        inner.location =
            location_provided(compiler->pool, inner.location, inner.type->size, inner.is_held,
                              ir_leaf(compiler->pool, IR_UNAVAILABLE, UNAVAILABLE_OTHER_VARIANT));
    return inner;
}

static bool find_member(struct compiler *compiler, struct operand outer, const char *name,
                        int depth, struct operand *out)
{
    size_t count;
    const struct member *members = type_members(outer.type, &count);
    for (size_t i = 0; i < count; i++) {
        const char *own = members[i].name;
        /* Rust calls the fields of a tuple __0 and up. */
        if (own && (strcmp(own, name) == 0 ||
                    (strncmp(own, "__", 2) == 0 && name[0] <= '9' && strcmp(own + 2, name) == 0))) {
            *out = operand_named_member(compiler, outer, &members[i]);
            return true;
        }
    }
    for (size_t i = 0; i < count && depth < DIE_MAX_DEPTH; i++)
        if ((members[i].is_base || !members[i].name) &&
            find_member(compiler, operand_member(compiler, outer, &members[i]), name, depth + 1,
                        out))
            return true;
    return false;
}

static bool has_name(const shown_member_vector *members, const char *name)
{
    VECTOR_EACH (member, members)
        if (member->name && strcmp(member->name, name) == 0)
            return true;
    return false;
}

/* The name itself if it is free; else BASE::NAME, with a number if need be. */
static const char *unique_name(struct pool *pool, const shown_member_vector *members,
                               const char *base, const char *name)
{
    const char *unique = pool_text(pool, name, strlen(name));
    for (unsigned taken = 0; has_name(members, unique); taken++)
        unique = pool_format(pool, "%.*s::%s%s%.0u", (int)strcspn(base, "<"), base, name,
                             taken ? "_" : "", taken ? taken + 1 : 0);
    return unique;
}

/* Names go to members in the order in which find_member looks, so a plain name means the same. */
static void list_members(struct compiler *compiler, struct operand outer, const char *base,
                         int depth, size_t at, shown_member_vector *out)
{
    size_t count;
    const struct member *members = type_members(outer.type, &count);
    size_t others = out->count;
    for (size_t i = 0; i < count; i++) {
        const char *name = members[i].name;
        bool is_shown = name && !members[i].is_base && !text_starts_with(name, "_vptr");
        VECTOR_PUSH(out, (struct shown_member){0});
        struct shown_member member = {is_shown ? unique_name(compiler->pool, out, base, name)
                                               : NULL,
                                      operand_member(compiler, outer, &members[i])};
        memmove(out->items + at + i + 1, out->items + at + i, (others - at) * sizeof member);
        out->items[at + i] = member;
    }
    for (size_t i = 0; i < count && depth < DIE_MAX_DEPTH; i++) {
        size_t before = out->count;
        if (members[i].is_base || !members[i].name)
            list_members(compiler, out->items[at + i].operand,
                         members[i].is_base ? members[i].name : base, depth + 1, at + i + 1, out);
        at += out->count - before;
    }
}

void operand_list_members(struct compiler *compiler, struct operand outer, shown_member_vector *out)
{
    list_members(compiler, outer, "base", 0, 0, out);
    size_t kept = 0;
    VECTOR_EACH (member, out)
        if (member->name)
            out->items[kept++] = *member;
    out->count = kept;
}

static bool find_hidden_member(struct compiler *compiler, struct operand outer, const char *name,
                               struct operand *out)
{
    SCOPED_FREE shown_member_vector members = {0};
    operand_list_members(compiler, outer, &members);
    VECTOR_EACH (member, &members) {
        if (strcmp(member->name, name) == 0) {
            *out = member->operand;
            return true;
        }
    }
    /* As in C++, a member that is not hidden may be given with its base too. */
    const char *colons = strstr(name, "::");
    SCOPED_FREE char *base = text_copy_part(name, (size_t)(colons - name));
    return find_member(compiler, outer, base, 0, &outer) &&
           find_member(compiler, outer, colons + 2, 0, out);
}

bool operand_find_member(struct compiler *compiler, struct operand outer, const char *name,
                         struct operand *out)
{
    if (strstr(name, "::") ? !find_hidden_member(compiler, outer, name, out)
                           : !find_member(compiler, outer, name, 0, out))
        return false;
    if (out->type->kind == TYPE_REFERENCE)
        *out = operand_target(compiler, *out);
    return true;
}
