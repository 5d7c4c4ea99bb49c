/* The one kind of value that can stand for a field of that name in every system call. */
#ifndef SOURCE_SYSTEM_CALLS_FIELD_KINDS_H
#define SOURCE_SYSTEM_CALLS_FIELD_KINDS_H

#include "stream/value.h"

/*
 * `path` leads inside the field, as ".st_size" or "[0].fd", or is empty. A field that is a text in
 * some calls and a number in others is a VALUE_NAME, which has both. Gives VALUE_ABSENT if no call
 * has a number or a text there.
 */
enum value_kind system_call_field_kind(const char *name, const char *path);

#endif
