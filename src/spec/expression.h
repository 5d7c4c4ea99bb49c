/* The syntax tree of an argument or a condition. */
#ifndef SPEC_EXPRESSION_H
#define SPEC_EXPRESSION_H

#include "spec/pattern.h"

#define EXPRESSION_MAX_DEPTH 64

enum expression_kind {
    EXPRESSION_INTEGER,     /* number */
    EXPRESSION_REAL,        /* real */
    EXPRESSION_STRING,      /* text, with `number` bytes */
    EXPRESSION_NAME,        /* text, and perhaps source */
    EXPRESSION_RETVAL,      /* $retval, or $retN with `number` */
    EXPRESSION_ARGUMENT,    /* $argN: number, from 1 */
    EXPRESSION_REGISTER,    /* %text */
    EXPRESSION_SYMBOL,      /* @text */
    EXPRESSION_STACK,       /* $stack: the stack pointer */
    EXPRESSION_STACK_SLOT,  /* $stackN: number, from 0 */
    EXPRESSION_COMM,        /* $comm */
    EXPRESSION_FETCH,       /* +number(operands[0]); number is two's complement */
    EXPRESSION_MEMBER,      /* operands[0].text or operands[0]->text */
    EXPRESSION_METHOD,      /* the same with parentheses, which may have operands[1] in them */
    EXPRESSION_INDEX,       /* operands[0][operands[1]] */
    EXPRESSION_SLICE,       /* operands[0][operands[1]..operands[2]] */
    EXPRESSION_CAST,        /* (text followed by `number` stars) operands[0] */
    EXPRESSION_UNARY,       /* operation operands[0] */
    EXPRESSION_BINARY,      /* operands[0] operation operands[1] */
    EXPRESSION_CONDITIONAL, /* operands[0] ? operands[1] : operands[2] */
};

enum operation {
    OPERATION_NEGATE,
    OPERATION_NOT,
    OPERATION_COMPLEMENT,
    OPERATION_DEREFERENCE,
    OPERATION_ADDRESS,
    OPERATION_MULTIPLY,
    OPERATION_DIVIDE,
    OPERATION_REMAINDER,
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_SHIFT_LEFT,
    OPERATION_SHIFT_RIGHT,
    OPERATION_LESS,
    OPERATION_LESS_EQUAL,
    OPERATION_GREATER,
    OPERATION_GREATER_EQUAL,
    OPERATION_EQUAL,
    OPERATION_NOT_EQUAL,
    OPERATION_BIT_AND,
    OPERATION_BIT_XOR,
    OPERATION_BIT_OR,
    OPERATION_AND,
    OPERATION_OR,
};

struct binary_operator {
    const char *sign;
    enum operation operation;
    int precedence;
};

/* Those of C. Longer signs come before their prefixes, and the last has no sign. */
extern const struct binary_operator binary_operators[];

struct expression {
    enum expression_kind kind;
    enum operation operation;
    struct span span;
    const struct expression *operands[3];
    const char *text;
    struct pattern source;
    uint64_t number;
    double real;
    uint8_t depth;
    bool is_unsigned; /* an integer with the suffix u, or in hex and too large for a signed type */
    bool is_long;     /* or, of a real, a double */
};

/* The :TYPE of an argument. */
enum format_kind {
    FORMAT_NATURAL, /* none was given */
    FORMAT_SIGNED,
    FORMAT_UNSIGNED,
    FORMAT_HEX,
    FORMAT_FLOAT,
    FORMAT_CHAR,
    FORMAT_STRING,
    FORMAT_SYMBOL,
    FORMAT_BITS,
};

struct format {
    enum format_kind kind;
    uint8_t size; /* in bytes; 0 for the value's own */
    uint8_t bit_width;
    uint8_t bit_offset;
    uint32_t count; /* TYPE[count], or 0 */
    struct span span;
};

/*
 * What `retval`, `rv`, `argN`, `stack`, `stackN` or `comm` stands for, with or without a `$`
 * before it. Sets the kind and number; false for any other name.
 */
bool expression_from_special_name(const char *name, struct expression *out);

#endif
