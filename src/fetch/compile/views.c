/* What the languages' views have in common, and the views of an operand as an array or as text. */
#include "base/text.h"
#include "fetch/compile/go.h"
#include "fetch/compile/view.h"
#include "object/dwarf/die.h"
#include "stream/value.h"

enum {
    MOST_WRAPPERS = 8, /* round one value */
};

const struct type *template_argument(const struct type *type, unsigned index)
{
    Dwarf_Die die = type->die;
    if (!type->info)
        return NULL;
    DIE_EACH_CHILD (child, &die)
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter && !index--)
            return type_complete(type_of(type->info, &child));
    return NULL;
}

bool view_part(struct compiler *compiler, struct operand whole, const char *paths,
               struct operand *out)
{
    struct operand part = whole;
    bool is_there = true;
    for (const char *at = paths;; at++) {
        size_t length = strcspn(at, ".|");
        SCOPED_FREE char *name = text_copy_part(at, length);
        is_there = is_there && operand_find_member(compiler, part, name, &part);
        at += length;
        if (*at == '.')
            continue;
        if (is_there)
            *out = part;
        if (is_there || !*at)
            return is_there;
        part = whole;
        is_there = true;
    }
}

const struct ir *view_word(struct compiler *compiler, struct operand whole, const char *paths)
{
    return view_part(compiler, whole, paths, &whole)
               ? location_read(compiler->pool, whole.location, 64)
               : NULL;
}

const struct ir *view_load(struct compiler *compiler, const struct ir *address, uint64_t offset)
{
    return ir_load(compiler->pool, ir_with(compiler->pool, FETCH_ADD, address, offset),
                   sizeof(uint64_t), false);
}

const struct ir *view_checked(struct compiler *compiler, const struct ir *is_sound,
                              const struct ir *value)
{
    return is_sound->kind == IR_UNAVAILABLE
               ? value
               : ir_provided(compiler->pool, is_sound, value, UNAVAILABLE_FAULT);
}

struct view view_sequence(struct compiler *compiler, const struct type *element,
                          struct location pointer, const struct ir *length, bool is_text)
{
    struct operand array = {type_array_of(compiler->pool, type_complete(element), 0),
                            location_follow(compiler->pool, pointer), .length = length,
                            .is_slice = true};
    return (struct view){VIEW_SEQUENCE, array, .is_text = is_text};
}

bool view_from_members(struct compiler *compiler, struct operand whole, const char *pointer_paths,
                       const char *length_paths, const struct type *element, struct view *out)
{
    struct operand pointer;
    const struct ir *length = view_word(compiler, whole, length_paths);
    if (!length || !view_part(compiler, whole, pointer_paths, &pointer) ||
        (!element && pointer.type->kind != TYPE_POINTER))
        return false;
    length = view_checked(compiler, ir_with(compiler->pool, FETCH_GREATER_EQUAL_SIGNED, length, 0),
                          length);
    *out = view_sequence(compiler, element ? element : pointer.type->target, pointer.location,
                         length, false);
    return true;
}

bool view_by_table(struct compiler *compiler, struct operand whole,
                   const struct library_type *table, size_t count, const char *const *homes,
                   struct view *out)
{
    Dwarf_Die die = whole.type->die;
    const char *name = dwarf_diename(&die);
    size_t length = name ? strcspn(name, "<") : 0;
    const struct library_type *row = table;
    while (row < table + count &&
           (strlen(row->name) != length || strncmp(row->name, name, length) != 0))
        row++;
    if (row == table + count)
        return false;
    SCOPED_BUFFER scratch = {0};
    name = die_qualified_name(&die, &scratch);
    while (*homes && !text_starts_with(name, *homes))
        homes++;
    if (!*homes)
        return false;
    return row->make ? row->make(compiler, whole, out)
                     : view_part(compiler, whole, row->wraps, &out->inner);
}

static bool view_by_language(struct compiler *compiler, struct operand whole, struct view *out)
{
    bool is_of_go = go_claims(whole.type);
    if (!is_of_go && (!type_is_aggregate(whole.type) || !whole.type->die.addr))
        return false;
    Dwarf_Die die = whole.type->die;
    int language = is_of_go ? DW_LANG_Go : die_language(&die);
    view_maker *make = language == DW_LANG_Rust ? rust_view
                       : language == DW_LANG_Go ? go_view
                                                : cpp_view;
    struct view view = {.inner = whole};
    if (!make(compiler, whole, &view))
        return false;
    *out = view;
    return true;
}

struct view view_of(struct compiler *compiler, struct operand operand)
{
    struct view view = {.inner = operand};
    for (int depth = 0; view.kind == VIEW_PLAIN && depth < MOST_WRAPPERS; depth++) {
        /* A Rust reference to a type of the library stands for what that does. */
        struct operand whole = view.inner;
        for (int i = 0; whole.type->kind == TYPE_POINTER && whole.type->name[0] == '&' && i < 2;
             i++)
            whole = operand_target(compiler, whole);
        if (!view_by_language(compiler, whole, &view))
            break;
    }
    return view;
}

struct operand view_held(struct compiler *compiler, const struct view *view, uint32_t index)
{
    struct pool *pool = compiler->pool;
    bool is_optional = view->kind == VIEW_OPTIONAL;
    struct operand held = is_optional ? view->inner : view->parts[index];
    held.location = location_provided(
        pool, held.location, held.type->size,
        ir_with(pool, FETCH_EQUAL, view->selector, is_optional ? 1 : index),
        ir_leaf(pool, IR_UNAVAILABLE,
                is_optional ? UNAVAILABLE_NO_ELEMENT : UNAVAILABLE_OTHER_VARIANT));
    return held;
}

struct operand collection_at(struct compiler *compiler, const struct collection *collection,
                             const struct ir *cursor, bool is_mapped)
{
    struct pool *pool = compiler->pool;
    const struct ir *element = ir_let(
        pool, collection->cursor, cursor,
        is_mapped && collection->mapped_element ? collection->mapped_element : collection->element);
    if (collection->is_computed)
        return operand_of_value(compiler, collection->type, element);
    element = ir_with(pool, FETCH_ADD, element,
                      is_mapped ? collection->mapped_offset : collection->offset);
    return operand_of_declared(compiler, is_mapped ? collection->mapped_type : collection->type,
                               location_in_memory(pool, element, false));
}

bool operand_as_sequence(struct compiler *compiler, struct operand operand, struct operand *out,
                         bool *is_text)
{
    struct view view = view_of(compiler, operand);
    *out = view.kind == VIEW_PLAIN || view.kind == VIEW_SEQUENCE ? view.inner : operand;
    *is_text = view.is_text;
    return view.kind == VIEW_SEQUENCE;
}

/* A word without a type holds either a pointer or a few characters, which seldom look like one. */
static const struct ir *guess_text(struct compiler *compiler, struct operand word,
                                   const struct ir *place)
{
    struct pool *pool = compiler->pool;
    const uint64_t lowest =
        object_header(compiler->scope->object)->e_type == ET_EXEC ? 1ULL << 22 : 1ULL << 32;
    const uint64_t highest = 1ULL << 47;
    const struct ir *value = operand_bits(compiler, word);
    const struct ir *is_pointer =
        ir_with(pool, FETCH_LESS, ir_with(pool, FETCH_SUBTRACT, value, lowest), highest - lowest);
    compiler->guessed_string = true;
    return ir_select(pool, is_pointer, value, place);
}

bool operand_as_text(struct compiler *compiler, struct operand operand, bool is_forced,
                     struct text *out)
{
    struct pool *pool = compiler->pool;
    bool is_text = false;
    if (is_forced && operand.type == &go_word)
        operand.type = &go_string;
    operand_as_sequence(compiler, operand, &operand, &is_text);
    if (is_forced && operand.type->kind == TYPE_POINTER) {
        struct view target = view_of(compiler, operand_target(compiler, operand));
        is_text = target.is_text;
        operand = is_text ? target.inner : operand;
    }
    const struct type *type = operand.type;
    *out = (struct text){location_address(pool, operand.location, type->size, NULL), operand.length,
                         is_text};
    if (type->kind == TYPE_ARRAY) {
        is_text |= is_forced ? type->target->size == 1 : type->target->is_char && !operand.is_slice;
        /* An array of one at the end of a struct is the old way to say "as long as need be". */
        if (!out->length && type->count > is_forced)
            out->length = ir_constant(pool, type->count);
        out->address = out->address ? out->address : ir_optimized_out();
        return is_text;
    }
    if (operand.may_be_pointer && is_forced && out->address) {
        out->address = guess_text(compiler, operand, out->address);
        return true;
    }
    /* As in the kernel's probes, +0(%di):string is the string at %di, not one that is pointed to
     * from there. */
    if (operand.is_untyped && out->address)
        return is_forced;
    out->address = operand_bits(compiler, operand);
    if (type->kind == TYPE_POINTER)
        return is_forced || (type->target->is_text && type->target->size == 1);
    return is_forced && type->kind == TYPE_INTEGER && type->size == sizeof(uint64_t);
}
