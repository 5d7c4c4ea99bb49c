/* Finds an element of a container, by its index or its key. */
#ifndef FETCH_COMPILE_LOOKUP_H
#define FETCH_COMPILE_LOOKUP_H

#include "fetch/compile/view.h"

/* Both give NULL, or else a message that says what is wrong. */

/* An element that is not there is unavailable. */
const char *view_element(struct compiler *compiler, struct operand whole, struct key key,
                         struct operand *out);
/* For a map or a set: a bool. */
const char *view_contains(struct compiler *compiler, struct operand whole, struct key key,
                          struct operand *out);

#endif
