/* The numbers in the rows of a report's JSON that can be compared. */
#ifndef OUTPUT_COMPARE_MEASURES_H
#define OUTPUT_COMPARE_MEASURES_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum measure_unit {
    MEASURE_IN_NUMBERS,
    MEASURE_IN_NS,
    MEASURE_IN_BYTES,
};

struct row_measure {
    const char *key;
    enum measure_unit unit;
    bool is_additive; /* if not, rows that have one name stand for the largest among them */
};

/* These come first in the table. */
enum {
    MEASURE_COUNT,
    MEASURE_PERIOD,
    MEASURE_SUM,
};

#define ROW_MEASURES 21
extern const struct row_measure row_measures_table[ROW_MEASURES];

/* The index of a key, or ROW_MEASURES. */
size_t measure_of_key(const char *key);

/* The same for a name that a person typed, who may leave out _ns and _bytes. */
struct sonde_error *measure_parse(const char *name, size_t *out);

#endif
