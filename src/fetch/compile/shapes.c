/* From an operand and its :TYPE to what is read and shown of it. */
#include "fetch/compile/go.h"
#include "object/dwarf/die.h"
#include "runtime/fetch.h"

#include <inttypes.h>

enum {
    WORD = sizeof(uint64_t),
    LEAST_ROOM = 2 * (1 + WORD), /* for any one value that has no parts */
};

struct builder {
    struct compiler *compiler;
    struct pool *pool;
    const struct format *format; /* for each element of a TYPE[N], or of an array; else NULL */
    uint64_t room;
    unsigned depth;
    unsigned arrays;
};

typedef VECTOR(const struct shape *) shape_vector;

static struct shape *build(struct builder builder, struct operand operand);

static struct shape *new_shape(struct pool *pool, struct shape shape)
{
    return pool_copy(pool, &shape, sizeof shape);
}

static struct shape *with_members(struct pool *pool, struct shape shape,
                                  const shape_vector *members)
{
    shape.count = (uint32_t)members->count;
    shape.members = pool_copy(pool, members->items, members->count * VECTOR_ITEM_SIZE(members));
    return new_shape(pool, shape);
}

static void add_member(struct builder *builder, shape_vector *members, const struct shape *member)
{
    builder->room -= MIN(builder->room, shape_record_size(member));
    VECTOR_PUSH(members, member);
}

const struct enumerator *enumerators_of_type(struct pool *pool, const struct type *type,
                                             uint32_t *count)
{
    SCOPED_VECTOR(struct enumerator) all = {0};
    Dwarf_Die die = type->die;
    DIE_EACH_CHILD (child, &die) {
        Dwarf_Attribute attribute;
        const char *name = dwarf_diename(&child);
        uint64_t value;
        if (name && attribute_constant(dwarf_attr(&child, DW_AT_const_value, &attribute), &value))
            VECTOR_PUSH(&all, (struct enumerator){
                                  pool_text(pool, name, strlen(name)),
                                  fetch_extend(value, MIN(type->size, WORD) * 8, type->is_signed)});
    }
    *count = (uint32_t)all.count;
    return pool_copy(pool, all.items, all.count * sizeof *all.items);
}

static enum shape_kind scalar_kind(const struct type *type)
{
    if (type->kind == TYPE_INTEGER)
        return type->is_char ? SHAPE_CHAR : type->is_signed ? SHAPE_SIGNED : SHAPE_UNSIGNED;
    if (type->kind == TYPE_FLOAT && !type->is_opaque)
        return SHAPE_FLOAT;
    return type->kind == TYPE_BOOL ? SHAPE_BOOL : type->kind == TYPE_ENUM ? SHAPE_ENUM : SHAPE_HEX;
}

static struct shape *build_scalar(struct builder builder, struct operand operand)
{
    const struct type *type = operand.type;
    if (type->kind == TYPE_INTEGER && !type->size) /* Rust's () */
        return new_shape(builder.pool, (struct shape){.kind = SHAPE_STRUCT});
    if (type->is_opaque && type->size > WORD)
        return new_shape(builder.pool, (struct shape){.kind = SHAPE_OMITTED});
    struct shape shape = {scalar_kind(type), .value = operand_bits(builder.compiler, operand),
                          .size = MAX(type->size, 1), .is_quad = type->is_quad};
    bool is_x87 = shape.kind == SHAPE_FLOAT && !type->is_quad;
    if (type->size > WORD && shape.kind != SHAPE_HEX && !operand.bit_size)
        shape.high =
            location_read(builder.pool, location_advance(operand.location, 64), is_x87 ? 16 : 64);
    if (shape.kind == SHAPE_ENUM) {
        shape.is_signed = type->is_signed;
        shape.enumerators = enumerators_of_type(builder.pool, type, &shape.count);
    }
    return new_shape(builder.pool, shape);
}

static struct shape *build_text(struct builder builder, struct text text)
{
    return new_shape(builder.pool, (struct shape){text.is_counted ? SHAPE_TEXT : SHAPE_STRING,
                                                  .value = text.address, .length = text.length});
}

/* Text that the compiler has in registers or in the debug information alone. */
static struct shape *build_chars(struct builder builder, struct location location, uint64_t size)
{
    SCOPED_FREE shape_vector words = {0};
    for (uint64_t at = 0; at < MIN(size, FETCH_MAX_STRING) && builder.room >= LEAST_ROOM;
         at += WORD) {
        uint64_t part = MIN(size - at, WORD);
        const struct ir *word =
            location_read(builder.pool, location_advance(location, at * 8), (unsigned)part * 8);
        add_member(&builder, &words,
                   new_shape(builder.pool, (struct shape){SHAPE_HEX, .value = word, .size = part}));
        if (word->kind == IR_UNAVAILABLE)
            break;
    }
    return with_members(builder.pool, (struct shape){SHAPE_CHARS, .size = size}, &words);
}

static struct shape *build_list(struct builder builder, struct operand element, uint64_t count)
{
    SCOPED_FREE shape_vector elements = {0};
    for (uint64_t i = 0; i < MIN(count, FETCH_MAX_ELEMENTS) && builder.room >= LEAST_ROOM; i++) {
        add_member(&builder, &elements, build(builder, element));
        element.location = location_advance(element.location, element.type->size * 8);
    }
    if (elements.count < count)
        add_member(&builder, &elements,
                   new_shape(builder.pool, (struct shape){.kind = SHAPE_OMITTED}));
    return with_members(builder.pool, (struct shape){.kind = SHAPE_LIST}, &elements);
}

/* Completes an array with the shape of its elements, and with how many of them it may show. */
static struct shape *with_element(struct builder builder, struct shape array,
                                  const struct shape *element)
{
    uint64_t each = MAX(shape_record_size(element), 1);
    uint64_t fitting = (builder.room - MIN(builder.room, 1 + sizeof(uint16_t))) / each;
    uint64_t wanted = FETCH_MAX_ELEMENTS;
    if (array.length->kind == IR_CONSTANT)
        wanted = MIN(MIN(wanted, fitting), array.length->number);
    array.limit = fitting ? (uint32_t)wanted : 0;
    return with_members(builder.pool, array, &(shape_vector){&element, 1, 1});
}

static struct shape *build_array(struct builder builder, struct operand array)
{
    struct pool *pool = builder.pool;
    const struct ir *length = array.length ? array.length : ir_constant(pool, array.type->count);
    struct operand element = operand_at(builder.compiler, array.type->target, array.location);
    bool is_trusted;
    const struct ir *address =
        location_address(pool, array.location, array.type->size, &is_trusted);
    if (!address && length->kind == IR_CONSTANT)
        return build_list(builder, element, length->number);
    if (!address || (!element.type->size && element.type->kind == TYPE_ARRAY))
        return new_shape(pool, (struct shape){address ? SHAPE_OMITTED : SHAPE_HEX,
                                              .value = address ? NULL : ir_optimized_out(),
                                              .size = WORD});

    /* One within a struct leaves room for the members after it. */
    builder.room /= builder.depth > 1 ? 2 : 1;
    element.location = location_in_memory(pool, ir_leaf(pool, IR_ELEMENT, builder.arrays++),
                                          is_trusted && !array.length);
    struct shape shape = {SHAPE_ARRAY, .value = address, .length = length,
                          .size = element.type->size};
    return with_element(builder, shape, build(builder, element));
}

/* An optional or a std::variant is shown as what it holds, or as null. */
static struct shape *build_choice(struct builder builder, const struct view *view)
{
    bool is_optional = view->kind == VIEW_OPTIONAL;
    uint32_t count = is_optional ? 1 : view->part_count;
    struct enumerator *cases = pool_allocate(builder.pool, (count + 1) * sizeof *cases);
    SCOPED_FREE shape_vector choices = {0};
    builder.room -= 1 + WORD;
    for (uint32_t i = 0; i < count; i++) {
        cases[i] = (struct enumerator){"", is_optional ? 1 : i};
        add_member(&builder, &choices, build(builder, view_held(builder.compiler, view, i)));
    }
    cases[count] = (struct enumerator){"", is_optional ? 0 : UINT64_MAX};
    VECTOR_PUSH(&choices, new_shape(builder.pool, (struct shape){.kind = SHAPE_NULL}));
    return with_members(builder.pool,
                        (struct shape){SHAPE_VARIANT, .value = view->selector, .size = WORD,
                                       .enumerators = cases, .is_bare = true},
                        &choices);
}

static struct shape *build_tuple(struct builder builder, const struct operand *parts,
                                 uint32_t count)
{
    SCOPED_FREE shape_vector shapes = {0};
    for (uint32_t i = 0; i < count; i++)
        add_member(&builder, &shapes, build(builder, parts[i]));
    return with_members(builder.pool, (struct shape){.kind = SHAPE_LIST}, &shapes);
}

static struct shape *build_collection(struct builder builder, const struct collection *collection)
{
    struct pool *pool = builder.pool;
    const struct ir *cursor = ir_leaf(pool, IR_ELEMENT, builder.arrays++);
    struct shape shape = {SHAPE_ARRAY, .value = ir_constant(pool, 0), .length = collection->length,
                          .size = 1};
    if (collection->next) {
        shape.value = collection->first;
        shape.next = ir_let(pool, collection->cursor, cursor, collection->next);
    }
    builder.room /= builder.depth > 1 ? 2 : 1;
    struct operand entry[2] = {collection_at(builder.compiler, collection, cursor, false)};
    if (!collection->mapped_type)
        return with_element(builder, shape, build(builder, entry[0]));
    entry[1] = collection_at(builder.compiler, collection, cursor, true);
    shape.is_object = !collection->repeats_keys && view_of(builder.compiler, entry[0]).is_text;
    return with_element(builder, shape, build_tuple(builder, entry, COUNT_OF(entry)));
}

static struct shape *build_variant(struct builder builder, struct operand outer)
{
    size_t count;
    const struct member *members = type_members(outer.type, &count);
    struct enumerator *cases = pool_allocate(builder.pool, count * sizeof *cases);
    struct shape shape = {SHAPE_VARIANT, .value = ir_constant(builder.pool, 0), .size = WORD,
                          .enumerators = cases};
    SCOPED_FREE shape_vector variants = {0};
    uint64_t size = WORD;
    builder.room -= 1 + WORD;
    for (const struct member *member = members; member < members + count; member++) {
        struct operand inner = operand_member(builder.compiler, outer, member);
        if (member->is_discriminant) {
            size = MIN(MAX(inner.type->size, 1), WORD);
            shape.value = operand_tag(builder.compiler, inner);
        } else if (member->name) {
            /* So that no time or room goes into following what another variant has left there. */
            if (operand_address(builder.compiler, inner) && inner.type->size > 2 * WORD)
                inner = operand_named_member(builder.compiler, outer, member);
            struct shape *variant = build(builder, inner);
            variant->name = pool_text(builder.pool, member->name, strlen(member->name));
            cases[variants.count] =
                (struct enumerator){member->is_default_variant ? NULL : variant->name,
                                    fetch_extend(member->selector, size * 8, false)};
            add_member(&builder, &variants, variant);
        }
    }
    return with_members(builder.pool, shape, &variants);
}

static struct shape *build_struct(struct builder builder, struct operand operand)
{
    size_t count;
    const struct member *members = type_members(operand.type, &count);
    if (count && (members[0].is_discriminant || members[0].is_variant))
        return build_variant(builder, operand);
    SCOPED_FREE shape_vector shapes = {0};
    SCOPED_FREE shown_member_vector shown = {0};
    operand_list_members(builder.compiler, operand, &shown);
    VECTOR_EACH (member, &shown) {
        struct shape *shape = build(builder, member->operand);
        shape->name = member->name;
        add_member(&builder, &shapes, shape);
    }
    return with_members(builder.pool, (struct shape){.kind = SHAPE_STRUCT}, &shapes);
}

static struct shape *build_formatted(struct builder builder, struct operand operand)
{
    static const enum shape_kind kinds[] = {
        [FORMAT_SIGNED] = SHAPE_SIGNED, [FORMAT_UNSIGNED] = SHAPE_UNSIGNED,
        [FORMAT_HEX] = SHAPE_HEX,       [FORMAT_FLOAT] = SHAPE_FLOAT,
        [FORMAT_CHAR] = SHAPE_CHAR,     [FORMAT_SYMBOL] = SHAPE_SYMBOL,
        [FORMAT_BITS] = SHAPE_UNSIGNED};
    struct pool *pool = builder.pool;
    const struct format *format = builder.format;
    uint64_t size = format->size ? format->size : MIN(MAX(operand.type->size, 1), WORD);
    bool is_raw = operand.is_untyped || type_is_aggregate(operand.type);
    const struct ir *value = is_raw ? location_read(pool, operand.location, (unsigned)size * 8)
                                    : operand_bits(builder.compiler, operand);
    if (format->kind == FORMAT_FLOAT && !is_raw && operand.type->kind == TYPE_FLOAT) {
        if (!type_is_float_or_double(operand.type))
            return build_scalar(builder, operand);
        if (operand.type->size != size)
            value =
                ir_unary(pool, size == WORD ? FETCH_REAL_FROM_FLOAT : FETCH_REAL_TO_FLOAT, value);
    }
    if (format->kind == FORMAT_BITS)
        value = ir_extend(pool, ir_with(pool, FETCH_SHIFT_RIGHT, value, format->bit_offset),
                          format->bit_width, false);
    return new_shape(pool, (struct shape){kinds[format->kind], .value = value, .size = size});
}

static bool wants_string(struct builder builder)
{
    return builder.format && builder.format->kind == FORMAT_STRING;
}

/* NULL if it is not text. */
static struct shape *build_string(struct builder builder, struct operand operand)
{
    struct text text;
    if (operand.is_comm)
        return new_shape(builder.pool, (struct shape){.kind = SHAPE_COMM});
    if ((builder.format && !wants_string(builder)) ||
        !operand_as_text(builder.compiler, operand, wants_string(builder), &text))
        return NULL;
    if (text.address->kind != IR_UNAVAILABLE || text.is_counted)
        return build_text(builder, text);
    if (operand.type->kind == TYPE_POINTER)
        return build_chars(builder, location_follow(builder.pool, operand.location),
                           FETCH_MAX_STRING + 1);
    return operand.type->count ? build_chars(builder, operand.location, operand.type->count)
                               : build_text(builder, text);
}

static struct shape *build(struct builder builder, struct operand operand)
{
    struct shape *string = builder.room < LEAST_ROOM ? NULL : build_string(builder, operand);
    if (string)
        return string;
    struct shape *interface = builder.room < LEAST_ROOM || builder.format
                                  ? NULL
                                  : go_interface_shape(builder.compiler, operand);
    if (interface)
        return interface;
    if (operand.type->kind == TYPE_FUNCTION)
        operand = operand_pointer_to(builder.compiler, operand);
    struct view view = view_of(builder.compiler, operand);
    operand = view.kind <= VIEW_SEQUENCE ? view.inner : operand;
    bool is_array = operand.type->kind == TYPE_ARRAY;
    bool has_parts =
        is_array || view.kind != VIEW_PLAIN || (type_is_aggregate(operand.type) && !builder.format);
    if (builder.room < LEAST_ROOM || operand.type->is_incomplete ||
        (has_parts && builder.depth++ == FETCH_MAX_NESTING))
        return new_shape(builder.pool, (struct shape){.kind = SHAPE_OMITTED});
    if (view.kind == VIEW_COLLECTION)
        return build_collection(builder, &view.collection);
    if (view.kind == VIEW_TUPLE)
        return build_tuple(builder, view.parts, view.part_count);
    if (view.kind == VIEW_OPTIONAL || view.kind == VIEW_CHOICE)
        return build_choice(builder, &view);
    if (has_parts)
        return is_array ? build_array(builder, operand) : build_struct(builder, operand);
    return builder.format && !wants_string(builder) ? build_formatted(builder, operand)
                                                    : build_scalar(builder, operand);
}

struct shape *shape_of_operand(struct compiler *compiler, struct operand operand, uint64_t room)
{
    return build((struct builder){compiler, compiler->pool, .room = room}, operand);
}

/* The elements of a TYPE[N] are where a pointer points, or where anything else is. */
static struct operand array_for_format(struct compiler *compiler, struct operand operand,
                                       const struct format *format)
{
    struct pool *pool = compiler->pool;
    bool is_text;
    operand_as_sequence(compiler, operand, &operand, &is_text);
    const struct ir *address = location_address(pool, operand.location, 0, NULL);
    struct location location =
        address ? location_in_memory(pool, address, false) : operand.location;
    if (operand.type->kind == TYPE_POINTER ||
        (operand.is_untyped && !address && operand.type->kind != TYPE_FLOAT))
        location = location_follow(pool, operand.location);
    const struct type *element = type_integer(format->size ? format->size : WORD, false);
    return (struct operand){.type = type_array_of(pool, element, format->count),
                            .location = location};
}

static struct sonde_error *check_length(struct compiler *compiler, const struct argument *argument,
                                        const struct shape *shape)
{
    bool was_asked = argument->format.count || argument->expression->kind == EXPRESSION_SLICE;
    if (!was_asked || !shape->length || shape->length->kind != IR_CONSTANT)
        return NULL;
    uint64_t limit = shape->kind == SHAPE_ARRAY ? shape->limit : FETCH_MAX_STRING;
    if (shape->length->number <= limit)
        return NULL;
    return error_hint(probe_error(compiler->probe, argument->span,
                                  "this is %" PRIu64 " elements, and the limit here is %" PRIu64,
                                  shape->length->number, limit),
                      "An array shows at most %d elements and a string %d bytes, and the arguments "
                      "of a probe share %d bytes.",
                      FETCH_MAX_ELEMENTS, FETCH_MAX_STRING, FETCH_FIXED_ROOM);
}

struct sonde_error *compile_field(struct compiler *compiler, const struct argument *argument,
                                  uint64_t room, struct shape **out)
{
    const struct format *format = &argument->format;
    struct operand operand;
    TRY(compile_expression(compiler, argument->expression, &operand));
    *out = NULL;
    if (operand.type->kind == TYPE_VOID && argument->expression->kind == EXPRESSION_RETVAL)
        return NULL;
    if (format->count)
        operand = array_for_format(compiler, operand, format);
    struct builder builder = {compiler, compiler->pool, format->kind ? format : NULL, .room = room};
    if (format->count && wants_string(builder))
        *out = build_array(builder, operand);
    else
        *out = build(builder, operand);
    if (operand.type->is_incomplete && (*out)->kind == SHAPE_OMITTED)
        return compile_error(compiler, argument->expression, "%s is only declared in %s",
                             operand.type->name, object_path(compiler->scope->object));
    if (wants_string(builder) && ((*out)->kind <= SHAPE_FLOAT))
        return probe_error(compiler->probe, argument->span, "%s cannot be shown as a string",
                           operand.type->name);
    if (shape_record_size(*out) > room)
        return probe_error(compiler->probe, argument->span, "this argument is too large");
    return check_length(compiler, argument, *out);
}
