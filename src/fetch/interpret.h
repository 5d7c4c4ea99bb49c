/* Computes a tree in the controller. This is the reference for what the IR means. */
#ifndef FETCH_INTERPRET_H
#define FETCH_INTERPRET_H

#include "base/cursor.h"
#include "fetch/ir.h"

struct ir_result {
    uint64_t number; /* 0 unless the status is FETCH_OK */
    enum fetch_status status;
};

#define IR_KNOWN(number) ((struct ir_result){(number), FETCH_OK})
#define IR_MISSING(status) ((struct ir_result){0, (status)})

struct ir_binding;

/* What a tree is computed from. Each function is given `data`, and may be NULL. */
struct ir_inputs {
    const void *data;
    /*
     * Asked first about every node that is not a constant. Gives true if it has the node's value,
     * as for a register. A leaf that it does not have is optimized out.
     */
    bool (*value)(const void *data, const struct ir *node, struct ir_result *out);
    /* The value of an IR_LOAD, whose address has been computed. Without it, every load faults. */
    struct ir_result (*load)(const void *data, const struct ir *load, uint64_t address);
    /* The bytes that can be had at `address`, the value of `pointer`. To need more is a fault. */
    struct cursor (*bytes)(const void *data, const struct ir *pointer, uint64_t address);
    const char *comm;              /* for IR_COMM_EQUAL; or NULL */
    const struct ir_inputs *entry; /* for IR_AT_ENTRY; or NULL */
    uint32_t *steps; /* counts those of searches, if several trees share FETCH_MAX_STEPS; or NULL */
    const struct ir_binding *bindings; /* the interpreter's own */
};

/* Operands are computed from left to right, and the first that is missing gives the status. */
struct ir_result ir_interpret(const struct ir *tree, const struct ir_inputs *inputs);

#endif
