/* The arithmetic of probes: the target runs it, and the controller folds constants with it. */
#ifndef RUNTIME_OPERATION_H
#define RUNTIME_OPERATION_H

#include "arch/inline.h"

#include <stdbool.h>
#include <stdint.h>

enum fetch_operation {
    FETCH_ADD,
    FETCH_SUBTRACT,
    FETCH_MULTIPLY,
    FETCH_AND,
    FETCH_OR,
    FETCH_XOR,
    FETCH_SHIFT_LEFT,
    FETCH_SHIFT_RIGHT,
    FETCH_SHIFT_RIGHT_SIGNED,
    FETCH_DIVIDE,
    FETCH_DIVIDE_SIGNED,
    FETCH_REMAINDER,
    FETCH_REMAINDER_SIGNED,

    /* These give 0 or 1. */
    FETCH_EQUAL,
    FETCH_NOT_EQUAL,
    FETCH_LESS,
    FETCH_LESS_SIGNED,
    FETCH_LESS_EQUAL,
    FETCH_LESS_EQUAL_SIGNED,
    FETCH_GREATER,
    FETCH_GREATER_SIGNED,
    FETCH_GREATER_EQUAL,
    FETCH_GREATER_EQUAL_SIGNED,
    FETCH_REAL_EQUAL,
    FETCH_REAL_LESS,
    FETCH_REAL_LESS_EQUAL,

    FETCH_REAL_ADD,
    FETCH_REAL_SUBTRACT,
    FETCH_REAL_MULTIPLY,
    FETCH_REAL_DIVIDE,

    /* These have one operand. */
    FETCH_REAL_FROM_SIGNED,
    FETCH_REAL_TO_SIGNED,
    FETCH_REAL_FROM_FLOAT,
    FETCH_REAL_TO_FLOAT,
    /* One number for all those that a histogram of powers of two puts in the same bar. */
    FETCH_ROUND,
    FETCH_ROUND_SIGNED,
};

static inline bool fetch_is_division(enum fetch_operation operation)
{
    return operation >= FETCH_DIVIDE && operation <= FETCH_REMAINDER_SIGNED;
}

static inline bool fetch_is_comparison(enum fetch_operation operation)
{
    return operation >= FETCH_EQUAL && operation <= FETCH_REAL_LESS_EQUAL;
}

/* `bits` is from 1 to 64. */
static inline uint64_t fetch_extend(uint64_t value, unsigned bits, bool is_signed)
{
    unsigned unused = (64 - bits) & 63;
    return is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value << unused >> unused;
}

static inline uint64_t fetch_round(uint64_t value, bool is_signed)
{
    uint64_t mirror = is_signed ? (uint64_t)((int64_t)value >> 63) : 0;
    value ^= mirror;
    return (value ? 1ULL << (63 - __builtin_clzll(value)) : 0) ^ mirror;
}

static inline uint64_t fetch_operate_on_reals(enum fetch_operation operation, uint64_t a,
                                              uint64_t b)
{
    switch (operation) {
    case FETCH_REAL_EQUAL:
        return real_equal(a, b) & 1;
    case FETCH_REAL_LESS:
        return real_less(a, b) & 1;
    case FETCH_REAL_LESS_EQUAL:
        return real_less_equal(a, b) & 1;
    case FETCH_REAL_ADD:
        return real_add(a, b);
    case FETCH_REAL_SUBTRACT:
        return real_subtract(a, b);
    case FETCH_REAL_MULTIPLY:
        return real_multiply(a, b);
    case FETCH_REAL_DIVIDE:
        return real_divide(a, b);
    case FETCH_REAL_FROM_SIGNED:
        return real_from_signed(a, b);
    case FETCH_REAL_TO_SIGNED:
        return real_to_signed(a, b);
    case FETCH_REAL_FROM_FLOAT:
        return real_from_float(a, b);
    default:
        return (uint32_t)real_to_float(a, b);
    }
}

/* Never traps. A division by zero gives 0, and is for the caller to notice. */
static inline uint64_t fetch_operate(enum fetch_operation operation, uint64_t a, uint64_t b)
{
    int64_t signed_a = (int64_t)a;
    int64_t signed_b = (int64_t)b;
    switch (operation) {
    case FETCH_ADD:
        return a + b;
    case FETCH_SUBTRACT:
        return a - b;
    case FETCH_MULTIPLY:
        return a * b;
    case FETCH_AND:
        return a & b;
    case FETCH_OR:
        return a | b;
    case FETCH_XOR:
        return a ^ b;
    case FETCH_SHIFT_LEFT:
        return b < 64 ? a << b : 0;
    case FETCH_SHIFT_RIGHT:
        return b < 64 ? a >> b : 0;
    case FETCH_SHIFT_RIGHT_SIGNED:
        return (uint64_t)(signed_a >> (b < 64 ? b : 63));
    case FETCH_DIVIDE:
        return b ? a / b : 0;
    case FETCH_DIVIDE_SIGNED:
        return b + 1 > 1 ? (uint64_t)(signed_a / signed_b) : a * b;
    case FETCH_REMAINDER:
        return b ? a % b : 0;
    case FETCH_REMAINDER_SIGNED:
        return b + 1 > 1 ? (uint64_t)(signed_a % signed_b) : 0;
    case FETCH_EQUAL:
        return a == b;
    case FETCH_NOT_EQUAL:
        return a != b;
    case FETCH_LESS:
        return a < b;
    case FETCH_LESS_SIGNED:
        return signed_a < signed_b;
    case FETCH_LESS_EQUAL:
        return a <= b;
    case FETCH_LESS_EQUAL_SIGNED:
        return signed_a <= signed_b;
    case FETCH_GREATER:
        return a > b;
    case FETCH_GREATER_SIGNED:
        return signed_a > signed_b;
    case FETCH_GREATER_EQUAL:
        return a >= b;
    case FETCH_GREATER_EQUAL_SIGNED:
        return signed_a >= signed_b;
    case FETCH_ROUND:
    case FETCH_ROUND_SIGNED:
        return fetch_round(a, operation == FETCH_ROUND_SIGNED);
    default:
        return fetch_operate_on_reals(operation, a, b);
    }
}

#endif
