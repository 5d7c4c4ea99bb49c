/* The --filter of the heap event: a C expression over its fields. */
#ifndef SOURCE_HEAP_FILTER_H
#define SOURCE_HEAP_FILTER_H

#include "base/error.h"
#include "spec/expression.h"
#include "stream/allocation.h"

struct heap_filter {
    const struct ir *condition; /* NULL passes everything */
    /* No other size can pass, which the target can tell before it unwinds. */
    uint64_t min_size;
    uint64_t max_size;
    struct pool pool;
};

/* `text` may be NULL. The filter must be freed even after a failure. */
struct sonde_error *heap_filter_parse(const char *text, struct heap_filter *out);
void heap_filter_free(struct heap_filter *filter);

/* For a filter with a condition. The fields that the call does not have are 0. */
bool heap_filter_passes(const struct heap_filter *filter, const char *op,
                        const struct allocation *call, bool *is_undecided);

#endif
