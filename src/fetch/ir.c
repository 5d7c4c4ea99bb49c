#include "fetch/ir.h"

#include "stream/value.h"

#include <stdatomic.h>

/* DWARF can loop, and can double a tree with each operation. */
#define MAX_WEIGHT 2048

const struct ir *ir_node(struct pool *pool, struct ir node)
{
    node.weight = 1;
    node.kinds = 1U << node.kind;
    for (size_t i = 0; i < COUNT_OF(node.operands) && node.operands[i]; i++) {
        const struct ir *operand = node.operands[i];
        if (operand->kind == IR_UNAVAILABLE && (node.kind != IR_SELECT || i == 0))
            return operand;
        node.weight += operand->weight;
        node.kinds |= operand->kinds;
    }
    if (node.weight > MAX_WEIGHT)
        return ir_optimized_out();
    return pool_copy(pool, &node, sizeof node);
}

const struct ir *ir_optimized_out(void)
{
    static const struct ir node = {.kind = IR_UNAVAILABLE,
                                   .number = UNAVAILABLE_OPTIMIZED_OUT,
                                   .weight = 1,
                                   .kinds = 1U << IR_UNAVAILABLE};
    return &node;
}

const struct ir *ir_leaf(struct pool *pool, enum ir_kind kind, uint64_t number)
{
    return ir_node(pool, (struct ir){.kind = kind, .number = number});
}

const struct ir *ir_load(struct pool *pool, const struct ir *address, unsigned size, bool trusted)
{
    return ir_node(
        pool,
        (struct ir){.kind = IR_LOAD, .operands = {address}, .number = size, .is_trusted = trusted});
}

/* How many low bits can be other than zero. */
static unsigned width_of(const struct ir *value)
{
    if (value->kind == IR_LOAD)
        return (unsigned)value->number * 8;
    if (value->kind == IR_EXTEND && !value->is_signed)
        return (unsigned)value->number;
    return ir_is_truth(value) ? 1 : 64;
}

bool ir_is_truth(const struct ir *value)
{
    if (value->kind == IR_SELECT)
        return ir_is_truth(value->operands[1]) && ir_is_truth(value->operands[2]);
    return (value->kind == IR_BINARY && fetch_is_comparison(value->operation)) ||
           (value->kind == IR_CONSTANT && value->number <= 1) || value->kind == IR_STRING_EQUAL ||
           value->kind == IR_COMM_EQUAL;
}

const struct ir *ir_extend(struct pool *pool, const struct ir *value, unsigned bits, bool is_signed)
{
    if (bits >= 64 || width_of(value) + is_signed <= bits)
        return value;
    if (value->kind == IR_CONSTANT)
        return ir_constant(pool, fetch_extend(value->number, bits, is_signed));
    if (value->kind == IR_EXTEND && value->number >= bits)
        return ir_extend(pool, value->operands[0], bits, is_signed);
    if (value->kind == IR_EXTEND && is_signed)
        return value;
    return ir_node(
        pool, (struct ir){
                  .kind = IR_EXTEND, .operands = {value}, .number = bits, .is_signed = is_signed});
}

const struct ir *ir_unary(struct pool *pool, enum fetch_operation operation, const struct ir *value)
{
    if (value->kind == IR_CONSTANT)
        return ir_constant(pool, fetch_operate(operation, value->number, 0));
    return ir_node(pool, (struct ir){IR_UNARY, operation, .operands = {value}});
}

const struct ir *ir_base(const struct ir *address, int64_t *offset)
{
    bool is_sum = address->kind == IR_BINARY && address->operation == FETCH_ADD &&
                  address->operands[1]->kind == IR_CONSTANT;
    *offset = is_sum ? (int64_t)address->operands[1]->number : 0;
    return is_sum ? address->operands[0] : address;
}

static const struct ir *add_constant(struct pool *pool, const struct ir *value, uint64_t number)
{
    if (value->kind == IR_ADDRESS)
        return ir_leaf(pool, IR_ADDRESS, value->number + number);
    int64_t offset;
    const struct ir *base = ir_base(value, &offset);
    number += (uint64_t)offset;
    if (!number)
        return base;
    return ir_node(
        pool, (struct ir){IR_BINARY, FETCH_ADD, .operands = {base, ir_constant(pool, number)}});
}

static bool is_identity(enum fetch_operation operation, uint64_t right)
{
    if (operation == FETCH_MULTIPLY || operation == FETCH_DIVIDE ||
        operation == FETCH_DIVIDE_SIGNED)
        return right == 1;
    return !right && operation >= FETCH_OR && operation <= FETCH_SHIFT_RIGHT_SIGNED;
}

const struct ir *ir_binary(struct pool *pool, enum fetch_operation operation, const struct ir *left,
                           const struct ir *right)
{
    if (right->kind == IR_CONSTANT) {
        if (fetch_is_division(operation) && !right->number)
            return ir_leaf(pool, IR_UNAVAILABLE, UNAVAILABLE_FAULT);
        if (left->kind == IR_CONSTANT)
            return ir_constant(pool, fetch_operate(operation, left->number, right->number));
        if (operation == FETCH_ADD || operation == FETCH_SUBTRACT)
            return add_constant(pool, left,
                                operation == FETCH_ADD ? right->number : -right->number);
        if (is_identity(operation, right->number) ||
            (operation == FETCH_NOT_EQUAL && !right->number && ir_is_truth(left)))
            return left;
    } else if (left->kind == IR_CONSTANT && (operation == FETCH_ADD || operation == FETCH_OR)) {
        return ir_with(pool, operation, right, left->number);
    }
    return ir_node(pool, (struct ir){IR_BINARY, operation, .operands = {left, right}});
}

const struct ir *ir_select(struct pool *pool, const struct ir *condition, const struct ir *if_true,
                           const struct ir *if_false)
{
    if (condition->kind == IR_CONSTANT)
        return condition->number ? if_true : if_false;
    if (if_true->kind == IR_UNAVAILABLE && if_false->kind == IR_UNAVAILABLE)
        return if_true;
    return ir_node(pool, (struct ir){IR_SELECT, .operands = {condition, if_true, if_false}});
}

const struct ir *ir_variable(struct pool *pool)
{
    static atomic_uint_fast64_t last;
    return ir_leaf(pool, IR_VARIABLE, ++last);
}

const struct ir *ir_let(struct pool *pool, const struct ir *variable, const struct ir *value,
                        const struct ir *body)
{
    int64_t offset;
    if (ir_base(body, &offset) == variable)
        return add_constant(pool, value, (uint64_t)offset);
    return ir_node(pool,
                   (struct ir){IR_LET, .operands = {value, body}, .number = variable->number});
}

const struct ir *ir_find(struct pool *pool, const struct ir *variable, const struct ir *start,
                         const struct ir *is_found, const struct ir *next, uint32_t most)
{
    return ir_node(pool, (struct ir){IR_FIND, .operands = {start, is_found, next},
                                     .number = variable->number,
                                     .most = most ? most : FETCH_MAX_STEPS + 1});
}

const struct ir *ir_provided(struct pool *pool, const struct ir *condition, const struct ir *value,
                             uint64_t reason)
{
    return value->kind == IR_UNAVAILABLE && condition->kind != IR_CONSTANT
               ? value
               : ir_select(pool, condition, value, ir_leaf(pool, IR_UNAVAILABLE, reason));
}

const struct ir *ir_at_entry(struct pool *pool, const struct ir *value)
{
    if (value->kind == IR_CONSTANT || value->kind == IR_ADDRESS)
        return value;
    return ir_node(pool, (struct ir){IR_AT_ENTRY, .operands = {value}});
}

bool ir_equal(const struct ir *a, const struct ir *b)
{
    if (a == b)
        return true;
    if (!a || !b || a->kind != b->kind || a->operation != b->operation || a->number != b->number ||
        a->is_signed != b->is_signed || a->text != b->text || a->object != b->object)
        return false;
    for (size_t i = 0; i < COUNT_OF(a->operands); i++)
        if (!ir_equal(a->operands[i], b->operands[i]))
            return false;
    return true;
}

const struct ir *ir_real_from_unsigned(struct pool *pool, const struct ir *value)
{
    static const uint64_t two_to_the_32 = 0x41f0000000000000;
    const struct ir *high = ir_with(pool, FETCH_SHIFT_RIGHT, value, 32);
    const struct ir *low = ir_extend(pool, value, 32, false);
    high = ir_with(pool, FETCH_REAL_MULTIPLY, ir_unary(pool, FETCH_REAL_FROM_SIGNED, high),
                   two_to_the_32);
    return ir_binary(pool, FETCH_REAL_ADD, high, ir_unary(pool, FETCH_REAL_FROM_SIGNED, low));
}

/*
 * To round first to a double and then to a float can give the wrong neighbour. So the low bits that
 * a double may lack are replaced by one bit which says whether any was set, and only the float
 * rounds.
 */
const struct ir *ir_float_from_word(struct pool *pool, const struct ir *value, bool is_signed)
{
    static const uint64_t exact_below = 1ULL << 53, low_bits = 0x7ff, two = 0x4000000000000000;
    const struct ir *carry =
        ir_with(pool, FETCH_ADD, ir_with(pool, FETCH_AND, value, low_bits), low_bits);
    const struct ir *upper =
        ir_with(pool, FETCH_AND, ir_binary(pool, FETCH_OR, value, carry), ~low_bits);
    const struct ir *half =
        ir_with(pool, is_signed ? FETCH_SHIFT_RIGHT_SIGNED : FETCH_SHIFT_RIGHT, upper, 1);
    const struct ir *is_exact =
        ir_with(pool, FETCH_LESS, ir_with(pool, FETCH_ADD, value, is_signed ? exact_below : 0),
                is_signed ? 2 * exact_below : exact_below);
    const struct ir *real = ir_select(
        pool, is_exact, ir_unary(pool, FETCH_REAL_FROM_SIGNED, value),
        ir_with(pool, FETCH_REAL_MULTIPLY, ir_unary(pool, FETCH_REAL_FROM_SIGNED, half), two));
    return ir_unary(pool, FETCH_REAL_FROM_FLOAT, ir_unary(pool, FETCH_REAL_TO_FLOAT, real));
}

const struct ir *ir_real_to_unsigned(struct pool *pool, const struct ir *value)
{
    static const uint64_t two_to_the_63 = 0x43e0000000000000;
    const struct ir *excess = ir_with(pool, FETCH_REAL_SUBTRACT, value, two_to_the_63);
    return ir_select(
        pool, ir_with(pool, FETCH_REAL_LESS, value, two_to_the_63),
        ir_unary(pool, FETCH_REAL_TO_SIGNED, value),
        ir_with(pool, FETCH_XOR, ir_unary(pool, FETCH_REAL_TO_SIGNED, excess), 1ULL << 63));
}

static const enum unavailable reasons[] = {[FETCH_OPTIMIZED_OUT] = UNAVAILABLE_OPTIMIZED_OUT,
                                           [FETCH_FAULT] = UNAVAILABLE_FAULT,
                                           [FETCH_OTHER_VARIANT] = UNAVAILABLE_OTHER_VARIANT,
                                           [FETCH_NO_ELEMENT] = UNAVAILABLE_NO_ELEMENT,
                                           [FETCH_LONG_SEARCH] = UNAVAILABLE_LONG_SEARCH};

enum fetch_status fetch_status_of(uint64_t reason)
{
    for (enum fetch_status status = FETCH_FAULT; status < COUNT_OF(reasons); status++)
        if (reasons[status] == reason)
            return status;
    return FETCH_OPTIMIZED_OUT;
}

uint64_t fetch_reason_of(enum fetch_status status)
{
    return reasons[status];
}
