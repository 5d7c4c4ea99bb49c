#include "source/kernel/probes/typed_fetch.h"

#include <ctype.h>
#include <inttypes.h>

/* The kernel's limits. */
#define LONGEST_NAME 32
#define LONGEST_ARRAY 64

void append_identifier(struct buffer *out, const char *text)
{
    size_t start = out->size;
    for (bool gap = false; *text; text++) {
        if (!isalnum((unsigned char)*text) && *text != '_') {
            gap = out->size > start;
            continue;
        }
        if (gap || (out->size == start && isdigit((unsigned char)*text)))
            buffer_byte(out, '_');
        buffer_byte(out, (uint8_t)*text);
        gap = false;
    }
}

static void append_type(const struct shape *shape, uint64_t size, struct buffer *out)
{
    bool is_signed = shape->kind == SHAPE_SIGNED || shape->kind == SHAPE_CHAR || shape->is_signed;
    if (shape->kind == SHAPE_SYMBOL)
        buffer_text(out, ":symbol");
    else
        buffer_format(out, ":%c%" PRIu64,
                      shape->kind == SHAPE_HEX ? 'x'
                      : is_signed              ? 's'
                                               : 'u',
                      8 * size);
}

/* An unsigned bit-field is the low bits of a load that is shifted right. */
static struct sonde_error *append_bits(const struct fetch_place *where, const struct ir *node,
                                       struct buffer *out)
{
    const struct ir *whole = node->operands[0];
    uint64_t shift = 0;
    if (whole->kind == IR_BINARY && whole->operation == FETCH_SHIFT_RIGHT &&
        whole->operands[1]->kind == IR_CONSTANT) {
        shift = whole->operands[1]->number;
        whole = whole->operands[0];
    }
    TRY(fetch_value_text(where, whole, out));
    buffer_format(out, ":b%" PRIu64 "@%" PRIu64 "/%" PRIu64, node->number, shift,
                  whole->kind == IR_LOAD ? 8 * whole->number : 64);
    return NULL;
}

static struct sonde_error *append_number(const struct fetch_place *where, const struct shape *shape,
                                         struct buffer *out)
{
    const struct ir *node = shape->value;
    if (shape->kind == SHAPE_FLOAT || shape->high)
        return error_new("the kernel has no type for it");
    while (node->kind == IR_EXTEND && node->number >= 8 * shape->size)
        node = node->operands[0];
    if (node->kind == IR_EXTEND && !node->is_signed)
        return append_bits(where, node, out);
    if (node->kind == IR_CONSTANT)
        buffer_format(out, "\\0x%" PRIx64, node->number);
    else
        TRY(fetch_value_text(where, node, out));
    append_type(shape, node->kind == IR_LOAD ? MIN(node->number, shape->size) : shape->size, out);
    return NULL;
}

static struct sonde_error *append_array(const struct fetch_place *where, const struct shape *shape,
                                        struct buffer *out)
{
    const struct shape *element = shape->members[0];
    if (shape->length->kind != IR_CONSTANT || shape->length->number > LONGEST_ARRAY ||
        element->kind >= SHAPE_FLOAT)
        return error_new("it is not an array of at most %d integers", LONGEST_ARRAY);
    TRY(fetch_memory_text(where, shape->value, out));
    append_type(element, shape->size, out);
    buffer_format(out, "[%" PRIu64 "]", shape->length->number);
    return NULL;
}

static struct sonde_error *append_fetch(const struct fetch_place *where, const struct shape *shape,
                                        struct buffer *out)
{
    if (shape->kind <= SHAPE_FLOAT)
        return append_number(where, shape, out);
    if (shape->kind == SHAPE_ARRAY)
        return append_array(where, shape, out);
    if (shape->kind != SHAPE_COMM && shape->kind != SHAPE_STRING)
        return error_new("it is not one value: name its members");
    if (shape->kind == SHAPE_COMM)
        buffer_text(out, "$comm");
    else
        TRY(fetch_memory_text(where, shape->value, out));
    buffer_text(out, ":string");
    return NULL;
}

static struct sonde_error *append_argument(const struct fetch_place *where, const char *name,
                                           const struct shape *shape, struct buffer *out)
{
    if (!shape)
        return error_new("it is a value from the function's entry");
    if (out->size)
        buffer_byte(out, ' ');
    size_t start = out->size;
    append_identifier(out, name);
    if (out->size - start > LONGEST_NAME)
        return error_new("its name is too long: give it another, with NAME=");
    buffer_byte(out, '=');
    return append_fetch(where, shape, out);
}

struct sonde_error *typed_fetch_arguments(const struct fetch_place *where,
                                          const struct resolved_point *point,
                                          const struct resolved_site *site, struct buffer *out)
{
    const struct fetch_program *program =
        point->trigger == TRIGGER_RETURN ? point->exit_program : site->program;
    for (uint32_t i = 0; i < point->type->field_count; i++) {
        const char *name = point->type->field_names[i];
        struct sonde_error *error =
            append_argument(where, name, program ? program->fields[i] : NULL, out);
        if (error)
            return error_hint(
                error_prefix(error, "the kernel cannot fetch %s", name),
                "A probe that is given to a run with -P can do more than a named one.");
    }
    return NULL;
}
