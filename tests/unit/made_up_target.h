/* A random thread's registers and memory, and the scope in which its variables have names. */
#ifndef TESTS_MADE_UP_TARGET_H
#define TESTS_MADE_UP_TARGET_H

#include "fetch/compile/compiler.h"
#include "random_expression.h"

#define TARGET_COMM "ab"

enum {
    TARGET_REGISTERS = 17,
    TARGET_VARIABLES = 8,
    TARGET_STRINGS = 6,
};

struct target {
    struct name_scope scope;
    struct generator generator;
    uint64_t registers[TARGET_REGISTERS]; /* by DWARF number */
    uint8_t *page;                        /* all its memory; the page after it cannot be read */

    struct c_variable variables[TARGET_VARIABLES]; /* the first is a long that is never missing */
    struct operand variable_operands[TARGET_VARIABLES];
    struct c_string strings[TARGET_STRINGS];
    struct operand string_operands[TARGET_STRINGS];
    struct operand table;
    bool first_is_duration; /* for the compiler, so that only the controller can know it */
};

/* Fills `page`, and takes whatever else it needs from `pool`. */
void target_make_up(struct target *target, struct pool *pool, uint8_t *page, uint64_t seed);

/* From an address to the end of the page. Empty if it is not in the page. */
struct cursor target_memory(const struct target *target, uint64_t address);

#endif
