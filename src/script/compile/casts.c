/* What names a type of C: casts, sizeof and offsetof. */
#include "base/nearest.h"
#include "script/compile/compiler.h"

static const struct type *foreign_type(struct clause_compiler *c, const char *name)
{
    const struct type *own = c->at.site ? site_find_type(c->at.site, name) : NULL;
    if (own)
        return type_complete(own);
    bool may_be_kernels = c->script->tree.kernel_types && (c->at.site || !c->is_in_target);
    return may_be_kernels ? kernel_type_named(c->script->tree.kernel_types, name) : NULL;
}

const struct type *completed(struct clause_compiler *c, const struct type *type)
{
    const struct type *whole =
        type->is_incomplete && !type->info ? script_find_type(&c->script->tree, type->name) : type;
    if (!whole || (whole->is_incomplete && !whole->info))
        whole = foreign_type(c, type->name);
    return whole ? whole : type;
}

static const struct type *type_named(struct clause_compiler *c, const char *name)
{
    const struct type *type = script_find_type(&c->script->tree, name);
    return type ? completed(c, type) : foreign_type(c, name);
}

static void no_such_type(struct clause_compiler *c, const struct type_name *name)
{
    struct nearest nearest = {.wanted = name->text};
    script_offer_names(&c->script->tree, true, &nearest);
    struct sonde_error *error = nearest_hint(
        &nearest, script_error(&c->script->tree, name->span, "there is no type %s", name->text));
    if (c->is_in_kernel && !kernel_has_types())
        error = error_hint(error,
                           "This kernel has no BTF (CONFIG_DEBUG_INFO_BTF), which has its types.");
    keep_error(c,
               error_hint(error, c->at.site ? "Define it in the script or #include its header; "
                                              "or give the program debug information that has it."
                                            : "Define it in the script, or #include its header."));
}

const struct type *find_c_type(struct clause_compiler *c, const struct node *node)
{
    const struct type_name *name = &node->type;
    const struct type *type = type_named(c, name->text);
    if (!type && (!c->is_trial || !c->is_in_target))
        no_such_type(c, name);
    for (uint32_t i = 0; type && i < name->stars; i++)
        type = type_pointer_to(c->pool, type);
    return type && name->is_array ? type_array_of(c->pool, type, MIN(name->count, 1U << 24)) : type;
}

struct term term_for_missing_type(struct clause_compiler *c)
{
    return term_of(script_type_of(c->error ? KIND_UNKNOWN : KIND_AWAITED), number_of(c, 0));
}

const struct script_type *script_type_for(struct clause_compiler *c, const struct type *type)
{
    if (type->kind == TYPE_POINTER)
        return script_pointer(c->pool, type, false);
    if (type->kind == TYPE_FLOAT)
        return type->size == sizeof(float) ? &script_float : script_type_of(KIND_REAL);
    if (type->kind == TYPE_ARRAY || type_is_aggregate(type))
        return script_record(c->pool, type, false);
    return script_integer(type->size, type->is_signed);
}

/* The same bytes, as an array. */
static struct term cast_to_array(struct clause_compiler *c, const struct node *node,
                                 struct term term, const struct type *type)
{
    uint64_t size = term.type->size, each = type->target->size;
    if (!type->count && each)
        type = type_array_of(c->pool, type->target, size / each);
    if ((term.type->kind != KIND_INTEGER && term.type->kind != KIND_RECORD) || type->size != size)
        return mistake(c, node, "a cast to an array takes an integer or an array of its size");
    uint32_t slot =
        term.ir ? lower(c, ir_extend(&c->scratch, term.ir, (unsigned)size * 8, false)) : term.slot;
    return term_in(c, script_record(c->pool, type, false), slot);
}

static struct term cast_to_real(struct clause_compiler *c, struct term term,
                                const struct type *type)
{
    term = convert(c, term, script_type_of(KIND_REAL));
    if (type->size == sizeof(float))
        term.ir = ir_unary(&c->scratch, FETCH_REAL_FROM_FLOAT,
                           ir_unary(&c->scratch, FETCH_REAL_TO_FLOAT, term.ir));
    return term_of(script_type_for(c, type), term.ir);
}

static struct term cast_to_integer(struct clause_compiler *c, struct term term,
                                   const struct type *type)
{
    struct pool *pool = &c->scratch;
    const struct ir *ir = term.ir;
    if (term.type->kind == KIND_REAL && type->kind == TYPE_BOOL)
        ir = ir_with(pool, FETCH_EQUAL, ir_with(pool, FETCH_REAL_EQUAL, ir, 0), 0);
    else if (term.type->kind == KIND_REAL)
        ir = type->size == WORD_SIZE && !type->is_signed ? ir_real_to_unsigned(pool, ir)
                                                         : ir_unary(pool, FETCH_REAL_TO_SIGNED, ir);
    else if (type->kind == TYPE_BOOL)
        ir = ir_with(pool, FETCH_NOT_EQUAL, ir, 0);
    return term_of(script_type_for(c, type),
                   ir_extend(pool, ir, (unsigned)type->size * 8, type->is_signed));
}

struct term compile_cast(struct clause_compiler *c, const struct node *node)
{
    const struct type *type = find_c_type(c, node);
    struct term term = compile_term(c, node->children[0]);
    if (!type)
        return term_for_missing_type(c);
    if (type->kind == TYPE_POINTER && !term.type && term.place.type->kind == TYPE_ARRAY)
        term = term_of(SCRIPT_UINT64, address_of(c, term));
    term = as_number(read_place(c, node->children[0], term));
    if (type_is_aggregate(type))
        return mistake(c, node, "a value cannot be cast to a struct; write (%s *)", type->name);
    if (type->kind != TYPE_ARRAY && (!type->size || type->size > WORD_SIZE))
        return mistake(c, node, "a value cannot be cast to %s", type->name);
    if (!KNOWN(term))
        return type->kind == TYPE_ARRAY ? term : zero_term(c, script_type_for(c, type));
    if (type->kind == TYPE_ARRAY)
        return cast_to_array(c, node, term, type);
    if (term.type->kind == KIND_RECORD && term.type->size == type->size)
        term = term_of(SCRIPT_UINT64, slot_value(c, term.slot));
    if (!script_is_number(term.type))
        return mistake(c, node, "%s cannot be cast to %s", script_type_name(&c->scratch, term.type),
                       type->name);
    return type->kind == TYPE_FLOAT ? cast_to_real(c, term, type) : cast_to_integer(c, term, type);
}

static struct term offset_in(struct clause_compiler *c, const struct node *node,
                             const struct type *type)
{
    struct operand operand =
        operand_at(&c->front, type, location_in_memory(&c->scratch, number_of(c, 0), false));
    for (const char *name = node->text; *name;) {
        size_t length = strcspn(name, ".");
        const char *part = pool_text(&c->scratch, name, length);
        const char *outer = operand.type->name;
        if (!operand_find_member(&c->front, operand, part, &operand))
            return mistake(c, node, "%s has no member %s", outer, part);
        name += length + (name[length] == '.');
    }
    return term_of(SCRIPT_UINT64, number_of(c, operand.location.bit_offset / 8));
}

struct term compile_size(struct clause_compiler *c, const struct node *node)
{
    const struct node *inner = node->type.text ? NULL : node->children[0];
    const struct type *type = !inner                     ? find_c_type(c, node)
                              : inner->kind == NODE_NAME ? type_named(c, inner->text)
                                                         : NULL;
    struct term term = term_for_missing_type(c);
    if (inner && !type) {
        /* It is not evaluated. */
        size_t over = EMIT(c, SCRIPT_JUMP);
        term = compile_term(c, inner);
        land(c, over);
        type =
            term.type ? term.type->kind == KIND_RECORD ? term.type->c_type : NULL : term.place.type;
    }
    if (!type && !KNOWN(term))
        return term_of(SCRIPT_UINT64, number_of(c, 1));
    if (type && type->is_incomplete && (!c->is_trial || !c->is_in_target))
        return mistake(c, node, "%s is only declared", type->name);
    if (node->kind == NODE_SIZEOF)
        return term_of(SCRIPT_UINT64, number_of(c, type ? type->size : term.type->size));
    return type ? offset_in(c, node, type) : mistake(c, node, "offsetof takes a struct");
}
