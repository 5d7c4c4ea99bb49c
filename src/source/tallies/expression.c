#include "source/tallies/expression.h"

#include "arch/kernel.h"

#include <inttypes.h>

/* A node that is shared is written out each time. */
#define MOST_NODES 400
#define LONGEST_COMPARED 255
#define FAILURE "*(uint64 *)0"

static const struct {
    const char *symbol;
    bool is_signed;
} operators[] = {
    [FETCH_ADD] = {"+", false},
    [FETCH_SUBTRACT] = {"-", false},
    [FETCH_MULTIPLY] = {"*", false},
    [FETCH_AND] = {"&", false},
    [FETCH_OR] = {"|", false},
    [FETCH_XOR] = {"^", false},
    [FETCH_SHIFT_LEFT] = {"<<", false},
    [FETCH_SHIFT_RIGHT] = {">>", false},
    [FETCH_SHIFT_RIGHT_SIGNED] = {">>", true},
    [FETCH_DIVIDE] = {"/", false},
    [FETCH_DIVIDE_SIGNED] = {"/", true},
    [FETCH_REMAINDER] = {"%", false},
    [FETCH_REMAINDER_SIGNED] = {"%", true},
    [FETCH_EQUAL] = {"==", false},
    [FETCH_NOT_EQUAL] = {"!=", false},
    [FETCH_LESS] = {"<", false},
    [FETCH_LESS_SIGNED] = {"<", true},
    [FETCH_LESS_EQUAL] = {"<=", false},
    [FETCH_LESS_EQUAL_SIGNED] = {"<=", true},
    [FETCH_GREATER] = {">", false},
    [FETCH_GREATER_SIGNED] = {">", true},
    [FETCH_GREATER_EQUAL] = {">=", false},
    [FETCH_GREATER_EQUAL_SIGNED] = {">=", true},
};

bool expression_can_quote(const char *text, size_t length, const char *special)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] > '~' || strchr("\"\\", text[i]) || strchr(special, text[i]))
            return false;
    return true;
}

void expression_write_field(const struct tracepoint_field *field, struct buffer *out)
{
    const char *sign = field->shape == FIELD_SIGNED || field->shape == FIELD_ERROR ? "" : "u";
    if (tracepoint_field_is_word(field))
        buffer_format(out, "(uint64)(%sint64)(%sint%u)args.%s", sign, sign, field->width * 8,
                      field->name);
    else if (field->place == PLACE_INLINE)
        buffer_format(out, "((uint64)ctx + %u)", field->offset);
    else
        buffer_format(out, "(uint64)args.%s", field->name);
}

static struct sonde_error *write_register(const struct expression_place *place, unsigned number,
                                          struct buffer *out)
{
    const char *name = place->format ? NULL : arch_fetch_register(number);
    if (place->format)
        expression_write_field(&place->format->fields[number], out);
    else if (name)
        buffer_format(out, "reg(\"%s\")", name);
    else
        return error_new("eBPF does not have that register");
    return NULL;
}

/* Each $ in the pattern stands for the next operand. */
static struct sonde_error *write_around(struct expression_place *place, const struct ir *node,
                                        const char *pattern, struct buffer *out)
{
    for (size_t next = 0; *pattern; pattern++) {
        if (*pattern == '$')
            TRY(expression_write(place, node->operands[next++], out));
        else
            buffer_byte(out, (uint8_t)*pattern);
    }
    return NULL;
}

static struct sonde_error *write_operation(struct expression_place *place, const struct ir *node,
                                           struct buffer *out)
{
    if (node->kind == IR_UNARY || node->operation >= COUNT_OF(operators))
        return error_new("eBPF has no real numbers");
    const char *cast = operators[node->operation].is_signed ? "(int64)" : "";
    SCOPED_FREE char *pattern =
        text_format("(%s$ %s %s$)", cast, operators[node->operation].symbol, cast);
    place->may_fail |= fetch_is_division(node->operation);
    return write_around(place, node, pattern, out);
}

static struct sonde_error *write_extension(struct expression_place *place, const struct ir *node,
                                           struct buffer *out)
{
    const unsigned bits = (unsigned)node->number;
    const char *sign = node->is_signed ? "" : "u";
    SCOPED_FREE char *pattern =
        bits == 8 || bits == 16 || bits == 32
            ? text_format("(%sint64)(%sint%u)$", sign, sign, bits)
            : text_format("((%sint64)($ << %u) >> %u)", sign, 64 - bits, 64 - bits);
    return write_around(place, node, pattern, out);
}

static struct sonde_error *write_comparison(struct expression_place *place, const struct ir *node,
                                            struct buffer *out)
{
    const struct ir *most = node->kind == IR_STRING_EQUAL ? node->operands[1] : NULL;
    const int size = (int)MIN(node->number, LONGEST_COMPARED);
    if (size == LONGEST_COMPARED || !expression_can_quote(node->text, node->number, "") ||
        (most && (most->kind != IR_CONSTANT || most->number < node->number || node->is_counted)))
        return error_new("eBPF cannot compare a text in this way");
    if (!most) {
        buffer_format(out, "(comm == \"%.*s\")", size, node->text);
        return NULL;
    }
    const int compared = size + (most->number > node->number);
    place->may_fail = true;
    TRY(write_around(place, node, "($ != 0", out));
    TRY(write_around(place, node, " && strncmp(str($", out));
    buffer_format(out, ", %d), \"%.*s\", %d) == 0)", compared, size, node->text, compared);
    return NULL;
}

static struct sonde_error *write_kept(struct expression_place *place, const struct ir *node,
                                      struct buffer *out)
{
    unsigned number;
    if (!place->find_kept)
        return error_new("it needs a value from the function's entry");
    TRY(place->find_kept(place->data, node->operands[0], &number));
    place->may_fail = true;
    buffer_format(out, "($faults & %u ? " FAILURE " : $v%u)", 1U << number, number);
    return NULL;
}

static struct sonde_error *write_load(struct expression_place *place, const struct ir *node,
                                      struct buffer *out)
{
    SCOPED_FREE char *pattern = text_format("*(uint%" PRIu64 " *)$", node->number * 8);
    place->may_fail = true;
    return write_around(place, node, pattern, out);
}

struct sonde_error *expression_write(struct expression_place *place, const struct ir *tree,
                                     struct buffer *out)
{
    if (tree->weight > MOST_NODES)
        return error_new("an expression is too large for eBPF");
    buffer_text(out, "(uint64)");
    switch (tree->kind) {
    case IR_CONSTANT:
    case IR_ADDRESS:
        buffer_format(out, "0x%" PRIx64,
                      tree->number +
                          (tree->kind == IR_ADDRESS ? kernel_symbols_slide(place->symbols) : 0));
        return NULL;
    case IR_REGISTER:
        return write_register(place, (unsigned)tree->number, out);
    case IR_DURATION:
        buffer_text(out, "$time");
        return NULL;
    case IR_AT_ENTRY:
        return write_kept(place, tree, out);
    case IR_LOAD:
        return write_load(place, tree, out);
    case IR_EXTEND:
        return write_extension(place, tree, out);
    case IR_UNARY:
    case IR_BINARY:
        return write_operation(place, tree, out);
    case IR_SELECT:
        return write_around(place, tree, "($ ? $ : $)", out);
    case IR_STRING_EQUAL:
    case IR_COMM_EQUAL:
        return write_comparison(place, tree, out);
    default:
        return error_new("a part of an expression has no value there");
    }
}
