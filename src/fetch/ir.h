/*
 * What a probe computes, free of C and of DWARF: trees whose every value is 64 bits. A narrower
 * integer is kept extended to that width, and a real number is the bits of a double. Nodes never
 * change, and may be shared.
 */
#ifndef FETCH_IR_H
#define FETCH_IR_H

#include "base/pool.h"
#include "runtime/fetch.h"
#include "runtime/operation.h"

struct object;

/* Of an IR_VECTOR register. */
#define IR_VECTOR_WORDS 4

enum ir_kind {
    IR_CONSTANT,       /* number */
    IR_REGISTER,       /* the general register whose DWARF number is `number` */
    IR_VECTOR,         /* a wide register of arch/abi.h, times IR_VECTOR_WORDS, plus a word of it */
    IR_ADDRESS,        /* where the file address `number` is in the process */
    IR_BIAS,           /* how far from its file addresses another `object` is loaded */
    IR_THREAD_POINTER, /* what thread-local storage is found from */
    IR_DURATION,       /* of the call that is ending, in ns */
    IR_ELEMENT,        /* the cursor of the array at depth `number`; as a rule, an address */
    IR_UNAVAILABLE,    /* number: an enum unavailable; so is whatever is computed from it */
    IR_AT_ENTRY,       /* operands[0] as it was when the function was entered */
    IR_LOAD,           /* `number` bytes at operands[0], extended with zeros */
    IR_EXTEND,         /* the low `number` bits of operands[0], extended with zeros or the sign */
    IR_UNARY,          /* operation operands[0] */
    IR_BINARY,         /* operands[0] operation operands[1] */
    IR_SELECT,         /* operands[0] ? operands[1] : operands[2], evaluating only one of them */
    /* Whether the string at operands[0], of at most operands[1] bytes, has the `number` bytes of
       `text` and ends there: at that length, or at a NUL unless `is_counted`. */
    IR_STRING_EQUAL,
    /* These two are only in scripts: what is in the slot `number`, and where that is. */
    IR_SLOT,
    IR_SLOT_ADDRESS,
    IR_COMM_EQUAL, /* whether the thread's name is the `number` bytes of `text` */
    IR_VARIABLE,   /* the one called `number`, to which a node further up gives its value */
    IR_LET,        /* operands[1], with operands[0] as the variable `number` */
    /* The variable `number` starts as operands[0], and becomes operands[2] until operands[1] holds.
       Gives its value then. To take `most` steps is a fault. */
    IR_FIND,
};

struct ir {
    enum ir_kind kind;
    enum fetch_operation operation;
    const struct ir *operands[3];
    uint64_t number;
    const char *text;
    const struct object *object;
    uint32_t most;
    uint32_t weight; /* how many nodes it has, counting shared ones each time */
    uint32_t kinds;  /* a bit for each kind among them */
    bool is_signed;  /* of IR_EXTEND */
    bool is_trusted; /* an IR_LOAD from the stack or from static data, which cannot fault */
    bool is_counted;
};

/* These fold constants, so an address is always `base + constant` or a lone IR_ADDRESS. */
const struct ir *ir_leaf(struct pool *pool, enum ir_kind kind, uint64_t number);
const struct ir *ir_optimized_out(void);
const struct ir *ir_node(struct pool *pool, struct ir node);
const struct ir *ir_load(struct pool *pool, const struct ir *address, unsigned size, bool trusted);
const struct ir *ir_extend(struct pool *pool, const struct ir *value, unsigned bits,
                           bool is_signed);
const struct ir *ir_unary(struct pool *pool, enum fetch_operation operation,
                          const struct ir *value);
const struct ir *ir_binary(struct pool *pool, enum fetch_operation operation, const struct ir *left,
                           const struct ir *right);
const struct ir *ir_select(struct pool *pool, const struct ir *condition, const struct ir *if_true,
                           const struct ir *if_false);
/* A new variable, for ir_let and ir_find. */
const struct ir *ir_variable(struct pool *pool);
const struct ir *ir_let(struct pool *pool, const struct ir *variable, const struct ir *value,
                        const struct ir *body);
/* A `most` of 0 leaves only FETCH_MAX_STEPS as the limit. */
const struct ir *ir_find(struct pool *pool, const struct ir *variable, const struct ir *start,
                         const struct ir *is_found, const struct ir *next, uint32_t most);
/* The value while the condition holds, and otherwise unavailable for that enum unavailable. */
const struct ir *ir_provided(struct pool *pool, const struct ir *condition, const struct ir *value,
                             uint64_t reason);
const struct ir *ir_at_entry(struct pool *pool, const struct ir *value);
const struct ir *ir_real_from_unsigned(struct pool *pool, const struct ir *value);
/* The float that is nearest to a 64-bit integer, as a double. */
const struct ir *ir_float_from_word(struct pool *pool, const struct ir *value, bool is_signed);
const struct ir *ir_real_to_unsigned(struct pool *pool, const struct ir *value);

static inline const struct ir *ir_constant(struct pool *pool, uint64_t number)
{
    return ir_leaf(pool, IR_CONSTANT, number);
}

static inline const struct ir *ir_with(struct pool *pool, enum fetch_operation operation,
                                       const struct ir *left, uint64_t right)
{
    return ir_binary(pool, operation, left, ir_constant(pool, right));
}

static inline bool ir_contains(const struct ir *ir, enum ir_kind kind)
{
    return ir->kinds & (1U << kind);
}

/* The controller needs nothing from the target to know it. */
static inline bool ir_is_known(const struct ir *ir)
{
    return ir->kind == IR_CONSTANT || ir->kind == IR_UNAVAILABLE;
}

/* What a record says of a value that is missing for this enum unavailable. */
enum fetch_status fetch_status_of(uint64_t reason);
/* The enum unavailable for a status that says a value is missing. */
uint64_t fetch_reason_of(enum fetch_status status);

/* Whether it is always 0 or 1. */
bool ir_is_truth(const struct ir *value);
bool ir_equal(const struct ir *a, const struct ir *b);

/* Splits an address into what it adds a constant to, and that constant. */
const struct ir *ir_base(const struct ir *address, int64_t *offset);

#endif
