/* Go's interfaces, errors among them: a word that leads to a type's description, and one of data.
 */
#include "fetch/compile/go.h"
#include "object/dwarf/die.h"
#include "object/go_types.h"

#define WORD 8
#define MOST_NAMESAKES 4

/* Pointers to structs that start with the text that their Error method returns. */
static const char *const errors_with_message[] = {
    "*errors.errorString", "*fmt.wrapError",       "*fmt.wrapErrors",
    "*errors.fundamental", "*xerrors.errorString",
};

struct interface {
    struct compiler *compiler;
    struct pool *pool;
    struct go_range types, constants;
    const struct ir *head; /* 0 in a nil one */
    const struct ir *type;
    const struct ir *data;
};

static struct shape *shape_new(struct pool *pool, struct shape shape)
{
    return pool_copy(pool, &shape, sizeof shape);
}

static struct shape *shape_with_members(struct pool *pool, struct shape shape,
                                        const struct shape *const *members, size_t count)
{
    shape.count = (uint32_t)count;
    shape.members = pool_copy(pool, members, count * sizeof(struct shape *));
    return shape_new(pool, shape);
}

static struct shape *shape_of_text(struct pool *pool, struct text text)
{
    return shape_new(pool,
                     (struct shape){SHAPE_TEXT, .value = text.address, .length = text.length});
}

static const char *first_member_of(const struct type *type)
{
    Dwarf_Die die = type->die;
    const char *name = type->kind == TYPE_STRUCT && die.addr ? dwarf_diename(&die) : NULL;
    if (!name)
        return NULL;
    return strcmp(name, "runtime.iface") == 0   ? "tab"
           : strcmp(name, "runtime.eface") == 0 ? "_type"
                                                : NULL;
}

bool go_is_interface(const struct type *type)
{
    return first_member_of(type);
}

static const struct ir *load(const struct interface *value, const struct ir *address,
                             uint64_t offset, unsigned size)
{
    return ir_load(value->pool, ir_with(value->pool, FETCH_ADD, address, offset), size, false);
}

static const struct ir *is_within(struct pool *pool, const struct ir *address,
                                  struct go_range range)
{
    const struct ir *offset =
        ir_binary(pool, FETCH_SUBTRACT, address, ir_leaf(pool, IR_ADDRESS, range.start));
    return ir_with(pool, FETCH_LESS, offset, range.end - range.start);
}

static bool open_interface(struct compiler *compiler, struct operand operand, struct interface *out)
{
    struct pool *pool = compiler->pool;
    struct object *object = compiler->scope->object;
    const char *first = operand.type == &go_word ? "tab" : first_member_of(operand.type);
    const struct go_module *module = first && object ? object_go_module(object) : NULL;
    if (!module || !module->types.end)
        return false;
    *out = (struct interface){
        compiler,
        pool,
        module->types,
        module->constants,
        location_read(pool, operand.location, WORD * 8),
        .data = location_read(pool, location_advance(operand.location, WORD * 8), WORD * 8)};
    out->type = strcmp(first, "tab") == 0 ? load(out, out->head, GO_METHODS_TYPE, WORD) : out->head;
    return true;
}

static const struct ir *is_type_named(const struct interface *value, const struct ir *type,
                                      const char *name, enum go_kind kind, const struct ir *or_else)
{
    uint64_t found[MOST_NAMESAKES];
    size_t count =
        go_find_types(value->compiler->scope->object, name, kind, found, COUNT_OF(found));
    for (size_t i = 0; i < count; i++)
        or_else = ir_binary(
            value->pool, FETCH_OR, or_else,
            ir_binary(value->pool, FETCH_EQUAL, type, ir_leaf(value->pool, IR_ADDRESS, found[i])));
    return or_else;
}

static const struct ir *has_message(const struct interface *value)
{
    const struct ir *has = ir_constant(value->pool, 0);
    for (size_t i = 0; i < COUNT_OF(errors_with_message); i++)
        has = is_type_named(value, value->type, errors_with_message[i], GO_KIND_POINTER, has);
    return has;
}

static struct text string_at(const struct interface *value, const struct ir *address)
{
    return (struct text){load(value, address, 0, WORD), load(value, address, WORD, WORD), true};
}

/* A type that the program made as it ran has its name elsewhere. */
static struct text type_name(const struct interface *value)
{
    enum {
        HAS_MORE = 0x80 /* in the first byte of a name's length */
    };
    struct pool *pool = value->pool;
    const struct ir *name =
        ir_binary(pool, FETCH_ADD, load(value, value->type, GO_TYPE_NAME, sizeof(uint32_t)),
                  ir_leaf(pool, IR_ADDRESS, value->types.start));
    const struct ir *low = load(value, name, 1, 1);
    const struct ir *is_long = ir_with(pool, FETCH_SHIFT_RIGHT, low, 7);
    const struct ir *high = ir_with(pool, FETCH_SHIFT_LEFT, load(value, name, 2, 1), 7);
    const struct ir *length = ir_select(
        pool, is_long,
        ir_binary(pool, FETCH_ADD, ir_with(pool, FETCH_SUBTRACT, low, HAS_MORE), high), low);
    const struct ir *star = ir_with(
        pool, FETCH_NOT_EQUAL,
        ir_with(pool, FETCH_AND, load(value, value->type, GO_TYPE_FLAGS, 1), GO_HAS_EXTRA_STAR), 0);
    const struct ir *text = ir_binary(pool, FETCH_ADD, ir_with(pool, FETCH_ADD, name, 2),
                                      ir_binary(pool, FETCH_ADD, is_long, star));
    return (struct text){text,
                         ir_select(pool, is_within(pool, value->type, value->types),
                                   ir_binary(pool, FETCH_SUBTRACT, length, star),
                                   ir_optimized_out()),
                         true};
}

static const struct ir *kind_of(const struct interface *value)
{
    return ir_with(value->pool, FETCH_AND, load(value, value->type, GO_TYPE_KIND, 1), GO_KIND_MASK);
}

/* Of a bool, a number or a string, to which the data points. */
static struct shape *build_plain_value(const struct interface *value)
{
    /* In the order of their kinds, from GO_KIND_BOOL to GO_KIND_FLOAT64. */
    static const struct {
        enum shape_kind kind;
        unsigned size;
    } scalars[] = {{SHAPE_BOOL, 1},     {SHAPE_SIGNED, 8},   {SHAPE_SIGNED, 1},
                   {SHAPE_SIGNED, 2},   {SHAPE_SIGNED, 4},   {SHAPE_SIGNED, 8},
                   {SHAPE_UNSIGNED, 8}, {SHAPE_UNSIGNED, 1}, {SHAPE_UNSIGNED, 2},
                   {SHAPE_UNSIGNED, 4}, {SHAPE_UNSIGNED, 8}, {SHAPE_UNSIGNED, 8},
                   {SHAPE_FLOAT, 4},    {SHAPE_FLOAT, 8}};
    struct pool *pool = value->pool;
    const struct shape *cases[1 + COUNT_OF(scalars)] = {
        shape_of_text(pool, string_at(value, value->data))};
    for (size_t i = 0; i < COUNT_OF(scalars); i++)
        cases[GO_KIND_BOOL + i] =
            shape_new(pool, (struct shape){scalars[i].kind, .size = scalars[i].size,
                                           .value = load(value, value->data, 0, scalars[i].size)});
    const struct ir *kind = ir_with(pool, FETCH_REMAINDER, kind_of(value), GO_KIND_STRING);
    return shape_with_members(pool, (struct shape){SHAPE_CHOICE, .value = kind}, cases,
                              COUNT_OF(cases));
}

/* {type, NAME}, or {type} without a second member. */
static struct shape *with_type(const struct interface *value, const char *name,
                               struct shape *second)
{
    struct shape *type = shape_of_text(value->pool, type_name(value));
    type->name = "type";
    if (second)
        second->name = name;
    return shape_with_members(value->pool, (struct shape){.kind = SHAPE_STRUCT},
                              (const struct shape *[]){type, second}, second ? 2 : 1);
}

/* Whether a bare word is the table of methods of some type of error, made by the linker. */
static const struct ir *is_error(const struct interface *value)
{
    struct pool *pool = value->pool;
    const struct ir *no = ir_constant(pool, 0);
    const struct ir *is_one =
        is_type_named(value, load(value, value->head, 0, WORD), "*error", GO_KIND_INTERFACE, no);
    return ir_select(pool, is_within(pool, value->head, value->constants), is_one, no);
}

struct shape *go_interface_shape(struct compiler *compiler, struct operand operand)
{
    enum {
        NOTHING,
        MESSAGE,
        PLAIN_VALUE,
        OTHER,
        CASE_COUNT
    };
    struct pool *pool = compiler->pool;
    struct interface value;
    if (!open_interface(compiler, operand, &value))
        return NULL;
    bool is_bare = operand.type == &go_word;
    bool shows_data = !is_bare && strcmp(operand.type->name, "error") != 0;
    const struct shape *cases[CASE_COUNT] = {
        [NOTHING] = shape_new(
            pool, is_bare ? (struct shape){SHAPE_SIGNED, .value = value.head, .size = WORD}
                          : (struct shape){.kind = SHAPE_NULL}),
        [MESSAGE] =
            with_type(&value, "message", shape_of_text(pool, string_at(&value, value.data))),
        [PLAIN_VALUE] = with_type(&value, "value", build_plain_value(&value)),
        [OTHER] = with_type(
            &value, "data",
            shows_data
                ? shape_new(pool, (struct shape){SHAPE_HEX, .value = value.data, .size = WORD})
                : NULL),
    };
    const uint64_t plain_kinds = ((2ULL << GO_KIND_FLOAT64) - 2) | 1ULL << GO_KIND_STRING;
    const struct ir *is_plain = ir_with(
        pool, FETCH_AND,
        ir_binary(pool, FETCH_SHIFT_RIGHT, ir_constant(pool, plain_kinds), kind_of(&value)), 1);
    const struct ir *choice = ir_select(
        pool, has_message(&value), ir_constant(pool, MESSAGE),
        ir_select(pool, is_plain, ir_constant(pool, PLAIN_VALUE), ir_constant(pool, OTHER)));
    choice = ir_select(pool, is_bare ? is_error(&value) : value.head, choice,
                       ir_constant(pool, NOTHING));
    return shape_with_members(pool, (struct shape){SHAPE_CHOICE, .value = choice}, cases,
                              CASE_COUNT);
}

/* A string that is null unless a condition holds. */
static struct operand string_provided(const struct interface *value, const struct ir *condition,
                                      struct text text)
{
    struct pool *pool = value->pool;
    const struct piece words[] = {
        {PIECE_VALUE, 64, .ir = ir_select(pool, condition, text.address, ir_constant(pool, 0))},
        {PIECE_VALUE, 64, .ir = ir_select(pool, condition, text.length, ir_constant(pool, 1))}};
    return (struct operand){&go_string,
                            .location = location_of_pieces(pool, words, COUNT_OF(words))};
}

bool go_find_interface_member(struct compiler *compiler, struct operand operand, const char *name,
                              struct operand *out)
{
    struct interface value;
    bool wants_type = strcmp(name, "type") == 0;
    if ((!wants_type && strcmp(name, "message") != 0) || !open_interface(compiler, operand, &value))
        return false;
    const struct ir *is_set = operand.type == &go_word ? is_error(&value) : value.head;
    if (wants_type)
        *out = string_provided(&value, is_set, type_name(&value));
    else
        *out = string_provided(
            &value, ir_select(value.pool, is_set, has_message(&value), ir_constant(value.pool, 0)),
            string_at(&value, value.data));
    return true;
}
