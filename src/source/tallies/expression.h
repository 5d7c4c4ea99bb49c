/* From a tree of the IR to an expression of a generated script. */
#ifndef SOURCE_TALLIES_EXPRESSION_H
#define SOURCE_TALLIES_EXPRESSION_H

#include "fetch/ir.h"
#include "source/kernel/decode/tracepoint.h"
#include "source/kernel/system/kernel_symbols.h"

/* What the leaves of a tree stand for, and what has been found in the trees so far. */
struct expression_place {
    /* Or NULL, for a kprobe. A tracepoint's registers are its fields, and a text is its address. */
    const struct tracepoint_format *format;
    struct kernel_symbols *symbols;
    /* Or NULL. At a return: the number of the variable that has a value from the entry. */
    struct sonde_error *(*find_kept)(void *data, const struct ir *value, unsigned *out);
    void *data;
    bool may_fail; /* so the script must ask `failed` afterwards */
};

/* Appends a uint64 that has the tree's value. The error says what eBPF cannot compute. */
struct sonde_error *expression_write(struct expression_place *place, const struct ir *tree,
                                     struct buffer *out);

/* Appends a uint64: a tracepoint's number with its sign, or the address of its text. */
void expression_write_field(const struct tracepoint_field *field, struct buffer *out);

/* Whether the bytes can stand between the quotes of a script, and none is among `special`. */
bool expression_can_quote(const char *text, size_t length, const char *special);

#endif
