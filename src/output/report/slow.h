/* How slow calls differ from usual ones, as text and as JSON. */
#ifndef OUTPUT_REPORT_SLOW_H
#define OUTPUT_REPORT_SLOW_H

#include "analysis/slow/contrast.h"
#include "output/printer.h"

void print_contrast(struct printer *printer, const struct catalog *catalog,
                    const struct contrast *contrast);

/* Appends members to the open object. */
void contrast_as_json(struct buffer *out, const struct catalog *catalog,
                      const struct contrast *contrast);

/* The same without the keys that name the function, and without its slowest calls. */
void differences_as_json(struct buffer *out, const struct contrast *contrast);

/* The fields of a call's enter, and those that only its exit has, as one payload. */
struct cursor ended_call_fields(const struct ended_call *call, const struct event_type *type,
                                struct buffer *scratch);

/* How many of the history's slowest calls are among the slow ones. */
static inline size_t slowest_call_count(const struct contrast *contrast)
{
    return MIN(contrast->calls[SLOW].calls, SLOWEST_CALLS);
}

#endif
