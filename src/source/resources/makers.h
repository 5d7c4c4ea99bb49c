/* Which system calls return a new descriptor only for some of their commands. */
#ifndef SOURCE_RESOURCES_MAKERS_H
#define SOURCE_RESOURCES_MAKERS_H

#include "source/system_calls/calls.h"

bool call_may_make_descriptor(uint32_t number);

/* For one of those that has succeeded: what its new descriptor refers to, or NULL if it has none.
 */
const char *call_made_descriptor(const struct made_call *call);

#endif
