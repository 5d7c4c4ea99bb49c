/* The bars of one key of a hist or lhist map. */
#ifndef OUTPUT_SCRIPT_HISTOGRAM_H
#define OUTPUT_SCRIPT_HISTOGRAM_H

#include "output/script/order.h"

/* Appends lines of text or a list in JSON. `rows` are the key's bars, in any order. */
void histogram_append(struct script_lines *lines, const struct map_sheet *sheet,
                      const struct ranked_row *rows, size_t row_count);

#endif
