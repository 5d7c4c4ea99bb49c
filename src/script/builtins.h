/* The names that mean something in every script. They hide the program's own of those names. */
#ifndef SCRIPT_BUILTINS_H
#define SCRIPT_BUILTINS_H

#include "base/nearest.h"

#include <stdint.h>

enum builtin {
    BUILTIN_NONE,
    BUILTIN_CONSTANT,       /* the number is its value */
    BUILTIN_FACT,           /* the number is an enum script_fact */
    BUILTIN_ARGUMENT,       /* from 0 */
    BUILTIN_STACK_ARGUMENT, /* likewise */
    BUILTIN_ARGS,
    BUILTIN_RESULT,
    BUILTIN_DURATION,
    BUILTIN_ELAPSED,
    BUILTIN_COMM,
    BUILTIN_USER,
    BUILTIN_FUNCTION,
    BUILTIN_PROBE,
    BUILTIN_STACK,
    BUILTIN_TASK,
};

enum builtin builtin_named(const char *name, uint64_t *number);
void builtin_offer_names(struct nearest *nearest);

#endif
