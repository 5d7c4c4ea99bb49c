/* The scheduler's tracepoints as the kernel prints them, since scripts parse that text. */
#ifndef OUTPUT_TRACE_SCHEDULER_TEXT_H
#define OUTPUT_TRACE_SCHEDULER_TEXT_H

#include "output/fields.h"

/* False, appending nothing, for any other type of event. */
bool scheduler_fields_as_text(struct buffer *out, const struct event_type *type,
                              struct cursor payload);

#endif
