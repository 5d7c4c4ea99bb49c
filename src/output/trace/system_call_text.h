/* The arguments and the result of a system call, in a line of trace. */
#ifndef OUTPUT_TRACE_SYSTEM_CALL_TEXT_H
#define OUTPUT_TRACE_SYSTEM_CALL_TEXT_H

#include "stream/system_calls.h"

/*
 * As in `fd=3</etc/passwd>, count=832`, each after `separator` but the first. `wanted` has a bit
 * for each field to show.
 */
void system_call_arguments_as_text(struct buffer *out, const struct event_type *type,
                                   struct cursor payload, uint64_t wanted, const char *separator);

/* As in ` = 3` or ` = -1 ENOENT (No such file or directory)`. */
void system_call_result_as_text(struct buffer *out, struct cursor payload);

#endif
