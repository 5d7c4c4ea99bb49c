/* From the kernel's language of filters to that of scripts. */
#ifndef SOURCE_TALLIES_FILTER_H
#define SOURCE_TALLIES_FILTER_H

#include "base/error.h"
#include "source/kernel/decode/tracepoint.h"

/*
 * Appends an expression that holds for the same hits, in a script that `is_generated`. The
 * kernel must have accepted the filter. The error says which part has no exact equivalent.
 */
struct sonde_error *filter_as_script(const char *filter, const struct tracepoint_format *format,
                                     struct buffer *out);

#endif
