/* A tracepoint's fields as the kernel and `perf script` print them, since scripts parse that. */
#ifndef OUTPUT_TRACE_TRACEPOINT_TEXT_H
#define OUTPUT_TRACE_TRACEPOINT_TEXT_H

#include "stream/catalog.h"
#include "stream/print_format.h"
#include "stream/value.h"

/* NULL for a type that has none, or one that cannot be followed. */
const struct print_piece *tracepoint_text_format(struct pool *pool, const struct catalog *catalog,
                                                 const struct event_type *type);

/* False, appending nothing, if the format needs what the event does not have. */
bool tracepoint_text_append(struct buffer *out, const struct print_piece *format,
                            const struct event_type *type, struct cursor payload);

#endif
