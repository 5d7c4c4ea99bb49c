/* What the name of one of the kernel's tracepoints tells about its events. */
#ifndef STREAM_TRACEPOINT_NAMES_H
#define STREAM_TRACEPOINT_NAMES_H

#include "stream/catalog.h"

/*
 * For a source that knows a type by such a name alone: marks it if its events begin or end a system
 * call. `system_call` may then point into the type's name.
 */
void type_mark_system_call(struct event_type *type);

#endif
