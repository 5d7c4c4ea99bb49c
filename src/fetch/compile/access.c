/* Looking through wrappers and pointers, and the methods that need no call. */
#include "fetch/compile/access.h"

#include "base/text.h"
#include "fetch/compile/go.h"
#include "fetch/compile/lookup.h"
#include "object/dwarf/die.h"

enum {
    MOST_LAYERS = 8
};

struct operand operand_content(struct compiler *compiler, struct operand operand)
{
    struct view view = view_of(compiler, operand);
    if (view.kind == VIEW_OPTIONAL) {
        operand = view_held(compiler, &view, 0);
        view = view_of(compiler, operand);
    }
    return view.kind == VIEW_PLAIN ? view.inner : operand;
}

/* Rust follows these by itself. */
static bool is_rust_pointer(const struct type *type)
{
    return type->kind == TYPE_POINTER &&
           (type->name[0] == '&' || text_starts_with(type->name, "alloc::"));
}

static struct operand behind_rust_pointers(struct compiler *compiler, struct operand operand)
{
    for (int depth = 0; depth < MOST_LAYERS; depth++) {
        struct view view = view_of(compiler, operand);
        if (view.kind != VIEW_PLAIN)
            break;
        if (!is_rust_pointer(view.inner.type))
            return view.inner;
        operand = operand_target(compiler, view.inner);
    }
    return operand;
}

struct operand operand_referent(struct compiler *compiler, struct operand operand)
{
    operand = behind_rust_pointers(compiler, operand_content(compiler, operand));
    return operand.type->kind == TYPE_POINTER && operand.type->name[0] != '&'
               ? operand_content(compiler, operand_target(compiler, operand))
               : operand;
}

bool operand_dereference(struct compiler *compiler, struct operand operand, struct operand *out)
{
    if (is_rust_pointer(operand.type)) {
        *out = operand_target(compiler, operand);
        return true;
    }
    struct view view = view_of(compiler, operand);
    if (view.kind == VIEW_OPTIONAL)
        *out = view_held(compiler, &view, 0);
    else if (view.kind == VIEW_PLAIN && view.inner.type->kind == TYPE_POINTER &&
             view.inner.type->target->kind != TYPE_VOID)
        *out = operand_target(compiler, view.inner);
    else
        return false;
    return type_is_aggregate(operand.type);
}

/* The parts of a tuple or a variant go by number, and those of a map by key, as they are shown. */
static bool select_by_key(struct compiler *compiler, struct operand outer, const char *name,
                          struct operand *out)
{
    struct view view = view_of(compiler, outer);
    bool is_number = !name[strspn(name, "0123456789")];
    if (is_number && (view.kind == VIEW_TUPLE || view.kind == VIEW_CHOICE)) {
        struct key index = {.number = ir_constant(compiler->pool, strtoull(name, NULL, 10))};
        return !view_element(compiler, outer, index, out);
    }
    return view.kind == VIEW_COLLECTION && view.collection.mapped_type &&
           !view_element(compiler, outer, (struct key){NULL, name, strlen(name)}, out);
}

bool operand_select(struct compiler *compiler, struct operand outer, const char *name,
                    struct operand *out)
{
    if (go_find_member(compiler, outer, name, out))
        return true;
    struct operand referent = operand_referent(compiler, outer);
    struct operand own = referent;
    for (int depth = 0; own.type->kind == TYPE_POINTER && depth < 2; depth++)
        own = operand_target(compiler, own);
    if (operand_find_member(compiler, own, name, out))
        return true;
    for (int depth = 0; depth < MOST_LAYERS; depth++) {
        if (operand_find_member(compiler, outer, name, out))
            return true;
        outer = outer.type->kind == TYPE_POINTER ? outer : view_of(compiler, outer).inner;
        if (outer.type->kind != TYPE_POINTER)
            break;
        outer = operand_target(compiler, outer);
    }
    return select_by_key(compiler, referent, name, out);
}

const struct ir *operand_presence(struct compiler *compiler, struct operand operand)
{
    if (operand.is_held)
        return operand.is_held;
    struct view view = view_of(compiler, operand);
    return view.kind == VIEW_OPTIONAL ? ir_with(compiler->pool, FETCH_NOT_EQUAL, view.selector, 0)
                                      : go_presence(compiler, operand);
}

/* An enum of Rust whose variants have no fields is one as C has them. */
static const struct ir *is_enumerator(struct compiler *compiler, struct operand operand,
                                      const char *name)
{
    Dwarf_Die die = operand.type->die;
    if (!operand.type->info || die_language(&die) != DW_LANG_Rust)
        return NULL;
    uint32_t count;
    const struct enumerator *all = enumerators_of_type(compiler->pool, operand.type, &count);
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(all[i].name, name) == 0)
            return ir_with(compiler->pool, FETCH_EQUAL, operand_bits(compiler, operand),
                           all[i].value);
    return NULL;
}

const struct ir *operand_is_variant(struct compiler *compiler, struct operand operand,
                                    const char *name, bool is_quoted)
{
    const char *colon = strrchr(name, ':');
    name = colon ? colon + 1 : name;
    const struct ir *is_set = go_presence(compiler, operand);
    if (is_set && !is_quoted && (strcmp(name, "nil") == 0 || strcmp(name, "NULL") == 0))
        return ir_with(compiler->pool, FETCH_EQUAL, is_set, 0);
    struct view view = view_of(compiler, operand);
    if (view.kind == VIEW_OPTIONAL)
        return !is_quoted && (strcmp(name, "nullopt") == 0 || strcmp(name, "NULL") == 0)
                   ? ir_with(compiler->pool, FETCH_EQUAL, view.selector, 0)
                   : NULL;
    operand = behind_rust_pointers(compiler, operand);
    if (operand.type->kind == TYPE_ENUM)
        return is_enumerator(compiler, operand, name);
    return operand_find_member(compiler, operand, name, &operand) ? operand.is_held : NULL;
}

bool operand_is_container(struct compiler *compiler, struct operand operand)
{
    enum view_kind kind = view_of(compiler, behind_rust_pointers(compiler, operand)).kind;
    return kind != VIEW_PLAIN && kind != VIEW_OPTIONAL;
}

const char *operand_subscript(struct compiler *compiler, struct operand whole, struct key key,
                              struct operand *out)
{
    return view_element(compiler, behind_rust_pointers(compiler, whole), key, out);
}

static bool is_one_of(const char *name, const char *words)
{
    size_t length = strlen(name);
    for (const char *at = words; (at = strstr(at, name)); at++)
        if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

static bool give(struct compiler *compiler, const struct type *type, const struct ir *value,
                 struct operand *out)
{
    if (value)
        *out = operand_of_value(compiler, type, value);
    return value;
}

static bool call_on_enum(struct compiler *compiler, struct operand whole, const char *name,
                         struct operand *out)
{
    static const char *const tests[][2] = {
        {"is_some", "Some"}, {"is_none", "None"}, {"is_ok", "Ok"}, {"is_err", "Err"}};
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        if (strcmp(name, tests[i][0]) == 0)
            return give(compiler, &type_bool,
                        operand_is_variant(compiler, whole, tests[i][1], false), out);
    whole = behind_rust_pointers(compiler, whole);
    if (strcmp(name, "unwrap") == 0)
        return view_part(compiler, whole, "Some.__0|Ok.__0", out);
    return strcmp(name, "unwrap_err") == 0 && view_part(compiler, whole, "Err.__0", out);
}

static bool call_on_wrapper(struct compiler *compiler, struct operand whole, const char *name,
                            struct operand *out)
{
    struct view view = view_of(compiler, whole);
    if (is_one_of(name, "use_count strong_count"))
        return give(compiler, &type_long, view.owners, out);
    if (strcmp(name, "index") == 0 && view.kind == VIEW_CHOICE)
        return give(compiler, &type_long, view.selector, out);
    if (strcmp(name, "has_value") == 0 && view.kind == VIEW_OPTIONAL)
        return give(compiler, &type_bool, operand_presence(compiler, whole), out);
    if (strcmp(name, "value") == 0 && view.kind == VIEW_OPTIONAL)
        return operand_dereference(compiler, whole, out);
    *out = view.inner;
    return is_one_of(name, "get load") && view.kind == VIEW_PLAIN && view.inner.type != whole.type;
}

static const struct ir *length_of(struct compiler *compiler, const struct view *view)
{
    const struct type *type = view->inner.type;
    if (view->kind == VIEW_COLLECTION)
        return view->collection.length;
    if (type->kind != TYPE_ARRAY || view->kind > VIEW_SEQUENCE)
        return NULL;
    return view->inner.length ? view->inner.length
           : type->count      ? ir_constant(compiler->pool, type->count)
                              : NULL;
}

static bool call_on_container(struct compiler *compiler, struct operand whole, const char *name,
                              struct operand *out)
{
    struct pool *pool = compiler->pool;
    struct view view = view_of(compiler, whole);
    const struct ir *length = length_of(compiler, &view);
    if (!length)
        return false;
    if (is_one_of(name, "size length len"))
        return give(compiler, &type_unsigned_long, length, out);
    if (is_one_of(name, "empty is_empty"))
        return give(compiler, &type_bool, ir_with(pool, FETCH_EQUAL, length, 0), out);
    struct key index = {.number = strcmp(name, "front") == 0
                                      ? ir_constant(pool, 0)
                                      : ir_with(pool, FETCH_SUBTRACT, length, 1)};
    return is_one_of(name, "front back") && !view.collection.has_keys &&
           !view_element(compiler, whole, index, out);
}

const char *operand_call(struct compiler *compiler, struct operand whole, const char *name,
                         const struct key *key, struct operand *out)
{
    struct operand referent = operand_referent(compiler, whole);
    struct operand target =
        whole.type->kind == TYPE_POINTER ? operand_target(compiler, whole) : whole;
    if (key && strcmp(name, "at") == 0 && operand_is_container(compiler, referent))
        return view_element(compiler, referent, *key, out);
    const struct collection keyed = view_of(compiler, referent).collection;
    if (key && keyed.has_keys &&
        is_one_of(name, keyed.repeats_keys ? "contains" : "contains contains_key count"))
        return view_contains(compiler, referent, *key, out);
    if (!key && (call_on_wrapper(compiler, target, name, out) ||
                 call_on_wrapper(compiler, referent, name, out) ||
                 call_on_enum(compiler, whole, name, out) ||
                 call_on_container(compiler, referent, name, out)))
        return NULL;
    return pool_format(compiler->pool,
                       "a probe cannot call a function, and sonde cannot work out %s(%s) of %s by "
                       "itself",
                       name, key ? "..." : "", referent.type->name);
}
