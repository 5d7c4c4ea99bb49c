/* The front end, which turns expressions into trees of fetch/ir.h in any scope. */
#ifndef FETCH_COMPILE_COMPILER_H
#define FETCH_COMPILE_COMPILER_H

#include "fetch/compile/scope.h"
#include "fetch/program.h"
#include "object/dwarf/types.h"
#include "object/object.h"
#include "spec/probe.h"

struct compiler {
    const struct probe *probe; /* has the text that errors point into */
    struct name_scope *scope;
    struct pool *pool;
    bool counted_registers; /* Go's registers stood for arguments or results of unknown types */
    bool guessed_string;    /* a word without a type was taken for text, or for a pointer to it */
};

/* What an expression stands for. Nothing has been read yet. */
struct operand {
    const struct type *type;
    struct location location;
    uint32_t bit_size;       /* of a bit-field, else 0 */
    const struct ir *length; /* of an array whose type does not say */
    bool is_slice;
    bool is_untyped; /* a register or raw memory: a :TYPE says what it is, and converts nothing */
    bool may_be_pointer; /* a variable of that size, known only by its symbol */
    bool is_comm;
    const struct expression *literal; /* a string */
    const struct ir *is_held; /* of a variant of a Rust enum that was named: whether it is */
};

/* What stands in brackets, or is given to a method: a number, or a text in quotes. */
struct key {
    const struct ir *number;
    const char *text;
    size_t length;
};

#define compile_error(compiler, expression, ...) \
    probe_error((compiler)->probe, (expression)->span, __VA_ARGS__)

struct sonde_error *compile_expression(struct compiler *compiler,
                                       const struct expression *expression, struct operand *out);
/* Unary, binary and conditional operators other than * and &, and casts. */
struct sonde_error *compile_operator(struct compiler *compiler, const struct expression *expression,
                                     struct operand *out);
/* A binary operator other than && and ||, on two values of one type. NULL if it needs integers. */
const struct ir *operate_as(struct pool *pool, enum operation operation, const struct type *type,
                            const struct ir *a, const struct ir *b);
/* Gives 0 or 1. */
struct sonde_error *compile_truth(struct compiler *compiler, const struct expression *expression,
                                  const struct ir **out);
/* `room` is how much of a record the field may take. Gives NULL for the result of a void function.
 */
struct sonde_error *compile_field(struct compiler *compiler, const struct argument *argument,
                                  uint64_t room, struct shape **out);
struct shape *shape_of_operand(struct compiler *compiler, struct operand operand, uint64_t room);

struct operand operand_at(struct compiler *compiler, const struct type *type,
                          struct location location);
struct operand operand_of_value(struct compiler *compiler, const struct type *type,
                                const struct ir *value);
/* A reference stands for what it refers to. */
struct operand operand_of_declared(struct compiler *compiler, const struct type *type,
                                   struct location location);
/* What a pointer or a reference points to. */
struct operand operand_target(struct compiler *compiler, struct operand pointer);
struct operand operand_member(struct compiler *compiler, struct operand outer,
                              const struct member *member);
/* The same, but a variant is unavailable while its enum holds another. */
struct operand operand_named_member(struct compiler *compiler, struct operand outer,
                                    const struct member *member);

struct shown_member {
    const char *name; /* unique, and one that operand_find_member knows */
    struct operand operand;
};

typedef VECTOR(struct shown_member) shown_member_vector;

/* In their order, with those of bases and of anonymous structs among the others. */
void operand_list_members(struct compiler *compiler, struct operand outer,
                          shown_member_vector *out);
/* Looks in bases and anonymous members too. */
bool operand_find_member(struct compiler *compiler, struct operand outer, const char *name,
                         struct operand *out);
/* The bits of a scalar, extended as its type says. */
const struct ir *operand_bits(struct compiler *compiler, struct operand operand);
/* What the selectors of a Rust enum are compared with. */
const struct ir *operand_tag(struct compiler *compiler, struct operand discriminant);
/* Of an enum with debug information. They and their names are in the pool. */
const struct enumerator *enumerators_of_type(struct pool *pool, const struct type *type,
                                             uint32_t *count);
/* NULL if it is not in memory. */
const struct ir *operand_address(struct compiler *compiler, struct operand operand);

struct operand operand_pointer_to(struct compiler *compiler, struct operand target);
/* In bytes; not a constant for an array of variable length. */
const struct ir *operand_size(struct compiler *compiler, struct operand operand);

/*
 * Whether it is a std::string, a Rust slice or the like. `out` is the array that it then stands
 * for; otherwise what it wraps, or itself.
 */
bool operand_as_sequence(struct compiler *compiler, struct operand operand, struct operand *out,
                         bool *is_text);

struct text {
    const struct ir *address;
    const struct ir *length; /* or NULL */
    bool is_counted;
};

/* With `is_forced`, any pointer or integer is taken to point to a string. */
bool operand_as_text(struct compiler *compiler, struct operand operand, bool is_forced,
                     struct text *out);

#endif
