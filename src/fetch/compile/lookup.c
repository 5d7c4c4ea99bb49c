#include "fetch/compile/lookup.h"

#include "stream/value.h"

enum {
    WORD = sizeof(uint64_t),
    LONGEST_KEY = 256,
    LONGEST_ORDERED_KEY = 64, /* a longer one is looked for in every node of a tree */
    HEAVIEST_BASE = 8,
};

static const struct ir *byte_at(struct pool *pool, const struct ir *address, uint64_t offset,
                                unsigned size)
{
    return ir_load(pool, ir_with(pool, FETCH_ADD, address, offset), size, false);
}

/* By plain loads, which every back end has. */
static const struct ir *text_equals(struct pool *pool, struct text text, struct key key)
{
    const struct ir *address = ir_variable(pool), *no = ir_constant(pool, 0);
    const struct ir *rest = ir_constant(pool, 1);
    for (size_t end = key.length, size; end; end -= size) {
        uint64_t word = 0;
        size = MIN(end, WORD);
        memcpy(&word, key.text + end - size, size);
        const struct ir *found = byte_at(pool, address, end - size, (unsigned)size);
        rest = ir_select(pool, ir_with(pool, FETCH_EQUAL, found, word), rest, no);
    }
    return ir_select(pool, ir_with(pool, FETCH_EQUAL, text.length, key.length),
                     ir_let(pool, address, text.address, rest), no);
}

/* Whether the text sorts before the key, byte by byte. */
static const struct ir *text_precedes(struct pool *pool, struct text text, struct key key)
{
    const struct ir *address = ir_variable(pool), *length = ir_variable(pool);
    const struct ir *rest = ir_constant(pool, 0);
    for (size_t i = key.length; i--;) {
        const struct ir *byte = byte_at(pool, address, i, 1);
        uint8_t wanted = (uint8_t)key.text[i];
        rest = ir_select(pool, ir_with(pool, FETCH_EQUAL, byte, wanted), rest,
                         ir_with(pool, FETCH_LESS, byte, wanted));
        rest = ir_select(pool, ir_with(pool, FETCH_EQUAL, length, i), ir_constant(pool, 1), rest);
    }
    return ir_let(pool, length, text.length, ir_let(pool, address, text.address, rest));
}

/* How the key at the cursor compares with the wanted one. `precedes` is NULL if that is not known.
 */
struct comparison {
    const struct ir *equals, *precedes;
};

static const char *compare_keys(struct compiler *compiler, const struct collection *collection,
                                struct key key, struct comparison *out)
{
    struct pool *pool = compiler->pool;
    struct operand found = collection_at(compiler, collection, collection->cursor, false);
    const struct type *type = found.type;
    struct text text;
    if (key.number && (type_is_integral(type) || type->kind == TYPE_POINTER) &&
        type->size <= WORD) {
        const struct ir *bits = operand_bits(compiler, found);
        *out = (struct comparison){
            ir_binary(pool, FETCH_EQUAL, bits, key.number),
            ir_binary(pool, type->is_signed ? FETCH_LESS_SIGNED : FETCH_LESS, bits, key.number)};
        return NULL;
    }
    if (key.number || !operand_as_text(compiler, found, false, &text) || !text.is_counted)
        return pool_format(pool, "the keys are %s, and cannot be compared with %s", type->name,
                           key.number ? "an integer" : "a string");
    if (key.length > LONGEST_KEY)
        return pool_format(pool, "a key may have at most %d bytes", LONGEST_KEY);
    *out = (struct comparison){text_equals(pool, text, key), key.length <= LONGEST_ORDERED_KEY
                                                                 ? text_precedes(pool, text, key)
                                                                 : NULL};
    return NULL;
}

/* Gives the cursor of the key's element, or 0. */
static const char *search(struct compiler *compiler, const struct collection *collection,
                          struct key key, const struct ir **out)
{
    struct pool *pool = compiler->pool;
    const struct ir *cursor = collection->cursor, *number = key.number;
    struct comparison comparison = {0};
    key.number = number && number->kind != IR_CONSTANT ? ir_variable(pool) : number;
    const char *problem = compare_keys(compiler, collection, key, &comparison);
    if (problem)
        return problem;
    const struct ir *stops = ir_select(pool, cursor, comparison.equals, ir_constant(pool, 1));
    if (collection->root && comparison.precedes)
        *out = ir_find(pool, cursor, collection->root, stops,
                       ir_select(pool, comparison.precedes, collection->right, collection->left),
                       TALLEST_TREE);
    else
        *out = ir_find(pool, cursor, collection->first, stops, collection->next, 0);
    *out = key.number == number ? *out : ir_let(pool, key.number, number, *out);
    return NULL;
}

/* The cursor after so many steps. The count rides in the bits that an address leaves free. */
static const struct ir *walk(struct pool *pool, const struct collection *collection,
                             const struct ir *steps)
{
    enum {
        ADDRESS_BITS = 48
    };
    const struct ir *both = ir_variable(pool);
    const struct ir *cursor = ir_extend(pool, both, ADDRESS_BITS, false);
    const struct ir *left = ir_with(pool, FETCH_SHIFT_RIGHT, both, ADDRESS_BITS);
    const struct ir *moves[2][2] = {{collection->first, steps},
                                    {ir_let(pool, collection->cursor, cursor, collection->next),
                                     ir_with(pool, FETCH_SUBTRACT, left, 1)}};
    const struct ir *states[2];
    for (size_t i = 0; i < 2; i++)
        states[i] = ir_binary(pool, FETCH_OR, ir_extend(pool, moves[i][0], ADDRESS_BITS, false),
                              ir_with(pool, FETCH_SHIFT_LEFT, moves[i][1], ADDRESS_BITS));
    const struct ir *found =
        ir_find(pool, both, states[0], ir_with(pool, FETCH_EQUAL, left, 0), states[1], 0);
    return ir_provided(pool, ir_with(pool, FETCH_LESS_EQUAL, steps, FETCH_MAX_STEPS),
                       ir_extend(pool, found, ADDRESS_BITS, false), UNAVAILABLE_LONG_SEARCH);
}

/* A container that itself takes a search to reach is found once, and not at each step. */
struct base {
    const struct ir *variable, *address; /* NULL if there is no need */
    struct view view;
};

static struct base base_of(struct compiler *compiler, struct operand whole)
{
    struct base base = {.address = operand_address(compiler, whole)};
    if (base.address && base.address->weight > HEAVIEST_BASE &&
        view_of(compiler, whole).kind == VIEW_COLLECTION) {
        base.variable = ir_variable(compiler->pool);
        whole.location = location_in_memory(compiler->pool, base.variable, false);
    }
    base.view = view_of(compiler, whole);
    return base;
}

static const struct ir *from_base(struct pool *pool, const struct base *base, const struct ir *tree)
{
    return base->variable ? ir_let(pool, base->variable, base->address, tree) : tree;
}

static const struct ir *if_inside(struct pool *pool, const struct ir *index,
                                  const struct ir *length, const struct ir *value)
{
    return length->kind == IR_UNAVAILABLE
               ? value
               : ir_provided(pool, ir_binary(pool, FETCH_LESS, index, length), value,
                             UNAVAILABLE_NO_ELEMENT);
}

static const char *collection_element(struct compiler *compiler, const struct base *base,
                                      struct key key, struct operand *out)
{
    struct pool *pool = compiler->pool;
    struct collection one = base->view.collection;
    const struct ir *cursor = key.number;
    if (one.has_keys) {
        const char *problem = search(compiler, &one, key, &cursor);
        if (problem)
            return problem;
        one.element =
            ir_provided(pool, one.cursor, one.mapped_element ? one.mapped_element : one.element,
                        UNAVAILABLE_NO_ELEMENT);
        one.mapped_element = NULL;
    } else {
        cursor = if_inside(pool, cursor, one.length, one.next ? walk(pool, &one, cursor) : cursor);
    }
    const struct ir *element = from_base(pool, base, ir_let(pool, one.cursor, cursor, one.element));
    one.element = one.cursor;
    *out = collection_at(compiler, &one, element, one.mapped_type);
    return NULL;
}

static const char *sequence_element(struct compiler *compiler, struct operand array,
                                    const struct ir *index, struct operand *out)
{
    struct pool *pool = compiler->pool;
    const struct type *type = array.type->target;
    if (type->is_incomplete && !type->size)
        return pool_format(pool, "the size of %s is not known", type->name);
    const struct ir *first = location_address(pool, array.location, 0, NULL);
    const struct ir *address = ir_binary(pool, FETCH_ADD, first ? first : ir_optimized_out(),
                                         ir_with(pool, FETCH_MULTIPLY, index, type->size));
    address = if_inside(
        pool, index, array.length ? array.length : ir_constant(pool, array.type->count), address);
    *out = operand_at(compiler, type, location_in_memory(pool, address, false));
    return NULL;
}

const char *view_element(struct compiler *compiler, struct operand whole, struct key key,
                         struct operand *out)
{
    struct base base = base_of(compiler, whole);
    const struct view *view = &base.view;
    if (!key.number && !view->collection.has_keys)
        return "an index must be an integer, not a string";
    if (view->kind == VIEW_COLLECTION)
        return collection_element(compiler, &base, key, out);
    if (view->kind != VIEW_TUPLE && view->kind != VIEW_CHOICE)
        return sequence_element(compiler, view->inner, key.number, out);
    if (key.number->kind != IR_CONSTANT || key.number->number >= view->part_count)
        return pool_format(compiler->pool, "the index must be a constant from 0 to %u",
                           view->part_count - 1);
    uint32_t index = (uint32_t)key.number->number;
    *out = view->kind == VIEW_TUPLE ? view->parts[index] : view_held(compiler, view, index);
    return NULL;
}

const char *view_contains(struct compiler *compiler, struct operand whole, struct key key,
                          struct operand *out)
{
    struct pool *pool = compiler->pool;
    struct base base = base_of(compiler, whole);
    const struct ir *cursor;
    const char *problem = search(compiler, &base.view.collection, key, &cursor);
    if (!problem)
        *out = operand_of_value(compiler, &type_bool,
                                ir_with(pool, FETCH_NOT_EQUAL, from_base(pool, &base, cursor), 0));
    return problem;
}
