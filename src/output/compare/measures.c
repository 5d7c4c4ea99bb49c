#include "output/compare/measures.h"

#include "base/buffer.h"

const struct row_measure row_measures_table[ROW_MEASURES] = {
    [MEASURE_COUNT] = {"count", MEASURE_IN_NUMBERS, true},
    [MEASURE_PERIOD] = {"period", MEASURE_IN_NUMBERS, true},
    [MEASURE_SUM] = {"sum", MEASURE_IN_NUMBERS, true},
    {"inclusive", MEASURE_IN_NUMBERS, true},
    {"total_ns", MEASURE_IN_NS, true},
    {"self_ns", MEASURE_IN_NS, true},
    {"min_ns", MEASURE_IN_NS, false},
    {"mean_ns", MEASURE_IN_NS, false},
    {"p50_ns", MEASURE_IN_NS, false},
    {"p99_ns", MEASURE_IN_NS, false},
    {"max_ns", MEASURE_IN_NS, false},
    {"bytes", MEASURE_IN_BYTES, true},
    {"leaked_bytes", MEASURE_IN_BYTES, true},
    {"leaked_count", MEASURE_IN_NUMBERS, true},
    {"peak_bytes", MEASURE_IN_BYTES, true},
    {"temporary", MEASURE_IN_NUMBERS, true},
    {"allocated_bytes", MEASURE_IN_BYTES, true},
    {"wasted_bytes", MEASURE_IN_BYTES, true},
    {"contended", MEASURE_IN_NUMBERS, true},
    {"wait_ns", MEASURE_IN_NS, true},
    {"hold_ns", MEASURE_IN_NS, true},
};

size_t measure_of_key(const char *key)
{
    size_t index = 0;
    while (index < ROW_MEASURES && strcmp(row_measures_table[index].key, key) != 0)
        index++;
    return index;
}

struct sonde_error *measure_parse(const char *name, size_t *out)
{
    static const char *const endings[] = {"", "_ns", "_bytes"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        SCOPED_FREE char *key = text_format("%s%s", name, endings[i]);
        if ((*out = measure_of_key(key)) < ROW_MEASURES)
            return NULL;
    }
    SCOPED_BUFFER list = {0};
    for (size_t i = 0; i < ROW_MEASURES; i++)
        buffer_format(&list, "%s%s", i ? ", " : "", row_measures_table[i].key);
    return error_hint(error_new("there is no measure '%s'", name), "The measures are: %s.",
                      buffer_string(&list));
}
