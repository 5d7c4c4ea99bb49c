/* Random expressions as text, each with the value that C's own arithmetic gives it. */
#ifndef TESTS_RANDOM_EXPRESSION_H
#define TESTS_RANDOM_EXPRESSION_H

#include "base/pool.h"

/* From C_INT on they are in the order in which C's usual conversions prefer them. */
enum c_type {
    C_BOOL,
    C_SIGNED_CHAR,
    C_UNSIGNED_CHAR,
    C_SHORT,
    C_UNSIGNED_SHORT,
    C_INT,
    C_UNSIGNED,
    C_LONG,
    C_UNSIGNED_LONG,
    C_FLOAT,
    C_DOUBLE,
    C_TYPES,
};

extern const char *const c_type_names[C_TYPES];

struct c_value {
    enum c_type type;
    uint64_t integer; /* extended to 64 bits */
    double real;
    bool is_missing; /* it could not be read, or needs a division by zero */
};

struct c_variable {
    const char *name;
    struct c_value value;
};

/* What can be compared with a string literal. */
struct c_string {
    const char *name;
    const char *bytes; /* NULL for a null pointer */
    size_t readable;   /* how many of the bytes; to need another is a fault */
    size_t limit;      /* the size of its array, or SIZE_MAX */
    bool is_name;      /* of a thread or an operation, so nothing follows its NUL */
};

#define C_TABLE_SIZE 8

struct generator {
    struct pool *pool;
    uint64_t state;
    const struct c_variable *variables; /* no index depends on the first of them */
    size_t variable_count;
    const struct c_string *strings;
    size_t string_count;
    const short *table; /* what the name `table` points to; or NULL */
    bool has_long_literals;
    bool is_in_index;
    bool reads_past_nul; /* set by a comparison whose result a string's text alone does not give */
};

struct c_expression {
    const char *text;
    int precedence;
    struct c_value value;
};

uint64_t random_below(struct generator *generator, uint64_t end);
/* Often a small one, or one at the edge of some type's range. */
struct c_value random_value(struct generator *generator, enum c_type type);

struct c_expression random_expression(struct generator *generator, int depth);
/* Comparisons of variables and literals, joined by &&, || and !. */
struct c_expression random_simple_condition(struct generator *generator, int depth);

bool c_is_true(struct c_value value);

#endif
