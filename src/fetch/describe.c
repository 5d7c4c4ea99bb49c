#include "fetch/describe.h"

#include "arch/abi.h"
#include "base/text.h"

#include <inttypes.h>

enum {
    MEMBERS_SHOWN = 3
};

static void describe_call(const char *name, const struct ir *operand, struct buffer *out)
{
    buffer_format(out, "%s(", name);
    ir_describe(operand, out);
    buffer_byte(out, ')');
}

static void describe_part(const struct ir *ir, struct buffer *out)
{
    if (ir->kind == IR_BINARY || ir->kind == IR_SELECT || ir->kind == IR_STRING_EQUAL)
        describe_call("", ir, out);
    else
        ir_describe(ir, out);
}

static void describe_operation(const struct ir *ir, struct buffer *out)
{
    static const char *const signs[] = {[FETCH_ADD] = "+",
                                        [FETCH_SUBTRACT] = "-",
                                        [FETCH_MULTIPLY] = "*",
                                        [FETCH_AND] = "&",
                                        [FETCH_OR] = "|",
                                        [FETCH_XOR] = "^",
                                        [FETCH_SHIFT_LEFT] = "<<",
                                        [FETCH_SHIFT_RIGHT] = ">>",
                                        [FETCH_SHIFT_RIGHT_SIGNED] = ">>",
                                        [FETCH_DIVIDE] = "/",
                                        [FETCH_DIVIDE_SIGNED] = "/",
                                        [FETCH_REMAINDER] = "%",
                                        [FETCH_REMAINDER_SIGNED] = "%",
                                        [FETCH_EQUAL] = "==",
                                        [FETCH_NOT_EQUAL] = "!=",
                                        [FETCH_LESS] = "<",
                                        [FETCH_LESS_SIGNED] = "<",
                                        [FETCH_LESS_EQUAL] = "<=",
                                        [FETCH_LESS_EQUAL_SIGNED] = "<=",
                                        [FETCH_GREATER] = ">",
                                        [FETCH_GREATER_SIGNED] = ">",
                                        [FETCH_GREATER_EQUAL] = ">=",
                                        [FETCH_GREATER_EQUAL_SIGNED] = ">=",
                                        [FETCH_REAL_EQUAL] = "==",
                                        [FETCH_REAL_LESS] = "<",
                                        [FETCH_REAL_LESS_EQUAL] = "<=",
                                        [FETCH_REAL_ADD] = "+",
                                        [FETCH_REAL_SUBTRACT] = "-",
                                        [FETCH_REAL_MULTIPLY] = "*",
                                        [FETCH_REAL_DIVIDE] = "/",
                                        [FETCH_REAL_FROM_SIGNED] = "(f64)",
                                        [FETCH_REAL_TO_SIGNED] = "(s64)",
                                        [FETCH_REAL_FROM_FLOAT] = "(f64)",
                                        [FETCH_REAL_TO_FLOAT] = "(f32)"};
    if (ir->kind == IR_BINARY)
        describe_part(ir->operands[0], out);
    buffer_format(out, ir->kind == IR_BINARY ? " %s " : "%s", signs[ir->operation]);
    const struct ir *last = ir->operands[ir->kind == IR_BINARY];
    double real;
    memcpy(&real, &last->number, sizeof real);
    if (last->kind == IR_CONSTANT && ir->operation >= FETCH_REAL_EQUAL)
        text_append_real(out, real, false);
    else
        describe_part(last, out);
}

static void describe_select(const struct ir *ir, struct buffer *out)
{
    const struct ir *const *operands = ir->operands;
    bool is_and = ir_is_truth(ir) && operands[2]->kind == IR_CONSTANT && !operands[2]->number;
    bool is_or = ir_is_truth(ir) && operands[1]->kind == IR_CONSTANT && operands[1]->number;
    describe_part(operands[0], out);
    buffer_text(out, is_and ? " && " : is_or ? " || " : " ? ");
    describe_part(operands[is_or && !is_and ? 2 : 1], out);
    if (!is_and && !is_or) {
        buffer_text(out, " : ");
        describe_part(operands[2], out);
    }
}

static void describe_memory(const struct ir *address, struct buffer *out)
{
    int64_t offset;
    const struct ir *base = ir_base(address, &offset);
    if (base->kind == IR_ADDRESS) {
        buffer_format(out, "@0x%" PRIx64, base->number);
        return;
    }
    buffer_format(out, "%+" PRId64, offset);
    describe_call("", base, out);
}

static void describe_leaf(const struct ir *ir, struct buffer *out)
{
    static const char *const parts[IR_VECTOR_WORDS] = {"", ".high", ".upper", ".upper.high"};
    static const char *const words[] = {
        [IR_BIAS] = "other object", [IR_THREAD_POINTER] = "thread",
        [IR_DURATION] = "duration", [IR_ELEMENT] = "element",
        [IR_VARIABLE] = "it",       [IR_UNAVAILABLE] = "<optimized out>"};
    bool is_small = (int64_t)ir->number == (int32_t)ir->number;
    if (ir->kind == IR_CONSTANT)
        buffer_format(out, is_small ? "%" PRId64 : "0x%" PRIx64, ir->number);
    else if (ir->kind == IR_REGISTER)
        buffer_format(out, "%%%s", abi_register_name(ir->number));
    else if (ir->kind == IR_VECTOR)
        buffer_format(out, "%%%s%s", abi_wide_register_name(ir->number / IR_VECTOR_WORDS),
                      parts[ir->number % IR_VECTOR_WORDS]);
    else if (ir->kind == IR_ADDRESS)
        buffer_format(out, "&@0x%" PRIx64, ir->number);
    else
        buffer_text(out, words[ir->kind]);
}

void ir_describe(const struct ir *ir, struct buffer *out)
{
    if (ir->kind == IR_AT_ENTRY) {
        describe_call("entry", ir->operands[0], out);
    } else if (ir->kind == IR_LOAD) {
        describe_memory(ir->operands[0], out);
    } else if (ir->kind == IR_EXTEND) {
        buffer_format(out, "(%c%" PRIu64 ")", ir->is_signed ? 's' : 'u', ir->number);
        describe_part(ir->operands[0], out);
    } else if (ir->kind == IR_UNARY || ir->kind == IR_BINARY) {
        describe_operation(ir, out);
    } else if (ir->kind == IR_LET || ir->kind == IR_FIND) {
        describe_call(ir->kind == IR_LET ? "from" : "search", ir->operands[0], out);
    } else if (ir->kind == IR_SELECT) {
        describe_select(ir, out);
    } else if (ir->kind == IR_STRING_EQUAL || ir->kind == IR_COMM_EQUAL) {
        if (ir->operands[0])
            describe_part(ir->operands[0], out);
        buffer_text(out, ir->operands[0] ? " == " : "$comm == ");
        text_append_quoted(out, ir->text, ir->number, '"');
    } else {
        describe_leaf(ir, out);
    }
}

static void describe_number(const struct shape *shape, struct buffer *out)
{
    static const char *const names[] = {
        [SHAPE_SIGNED] = "s",      [SHAPE_UNSIGNED] = "u", [SHAPE_HEX] = "x",
        [SHAPE_BOOL] = "bool",     [SHAPE_CHAR] = "char",  [SHAPE_ENUM] = "enum",
        [SHAPE_SYMBOL] = "symbol", [SHAPE_FLOAT] = "f"};
    const struct ir *value = shape->value;
    describe_part(value->kind == IR_EXTEND && value->number >= shape->size * 8 ? value->operands[0]
                                                                               : value,
                  out);
    buffer_format(out, ":%s", names[shape->kind]);
    if (!names[shape->kind][1])
        buffer_format(out, "%" PRIu64, shape->size * 8);
}

static void describe_members(const struct shape *shape, struct buffer *out)
{
    buffer_byte(out, '{');
    for (uint32_t i = 0; i < MIN(shape->count, MEMBERS_SHOWN); i++) {
        const struct shape *member = shape->members[i];
        buffer_format(out, "%s%s%s", i ? ", " : "", member->name ? member->name : "",
                      member->name ? "=" : "");
        if (member->members && shape->count > 1)
            buffer_text(out, ELLIPSIS);
        else
            shape_describe(member, out);
    }
    buffer_text(out, shape->count > MEMBERS_SHOWN ? ", " ELLIPSIS "}" : "}");
}

void shape_describe(const struct shape *shape, struct buffer *out)
{
    if (shape->value && shape->value->kind == IR_UNAVAILABLE) {
        ir_describe(shape->value, out);
    } else if (shape->kind <= SHAPE_FLOAT) {
        describe_number(shape, out);
    } else if (shape->kind == SHAPE_STRING || shape->kind == SHAPE_TEXT) {
        describe_memory(shape->value, out);
        buffer_text(out, ":string");
    } else if (shape->kind == SHAPE_ARRAY) {
        describe_memory(shape->value, out);
        buffer_byte(out, '[');
        ir_describe(shape->length, out);
        buffer_byte(out, ']');
    } else if (shape->kind == SHAPE_CHOICE) {
        /* What is tested first, which is where an interface or a map starts. */
        describe_part(shape->value->operands[0] ? shape->value->operands[0] : shape->value, out);
    } else if (shape->kind == SHAPE_COMM || shape->kind == SHAPE_OMITTED) {
        buffer_text(out, shape->kind == SHAPE_COMM ? "$comm" : ELLIPSIS);
    } else if (shape->kind == SHAPE_NULL) {
        buffer_text(out, "NULL");
    } else {
        describe_members(shape, out);
    }
}
