/* The names of the numbers and flags that system calls take. */
#ifndef SOURCE_SYSTEM_CALLS_CONSTANTS_H
#define SOURCE_SYSTEM_CALLS_CONSTANTS_H

#include "base/buffer.h"

/* It applies where the bits of `mask` have this value. A list ends with one without a name. */
struct constant {
    uint32_t mask;
    uint32_t value;
    const char *name;
};

/* NULL if there is no list of that name. */
const struct constant *constants_named(const char *list);

/* The number of a constant of any list, of an errno or of a signal. */
bool constant_find(const char *name, uint64_t *out);

/* As in O_RDONLY|O_CLOEXEC, with any bits that have no name last. False if none has one. */
bool constants_as_text(struct buffer *out, const struct constant *list, uint64_t number);

#endif
