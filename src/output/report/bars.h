/* Histograms drawn as bars. */
#ifndef OUTPUT_REPORT_BARS_H
#define OUTPUT_REPORT_BARS_H

#include "analysis/histogram.h"

/* Appends a line for each bar, of about `columns` columns at most, with a newline after each. */
void histogram_as_text(struct buffer *out, const struct histogram *histogram, bool is_time,
                       size_t columns);

/* `part` of `whole`, where the whole would be `width` columns. Anything above 0 is visible. */
void bar_as_text(struct buffer *out, uint64_t part, uint64_t whole, size_t width);

#endif
