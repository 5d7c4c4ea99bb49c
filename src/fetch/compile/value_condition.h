/*
 * Tests a condition on the values of fields. Values describe themselves, so the condition is
 * compiled when they come, once for each combination of their types.
 */
#ifndef FETCH_COMPILE_VALUE_CONDITION_H
#define FETCH_COMPILE_VALUE_CONDITION_H

#include "spec/span.h"
#include "stream/value.h"

enum verdict {
    VERDICT_FALSE,
    VERDICT_TRUE,
    VERDICT_UNDECIDED, /* it needs a value that is absent or unavailable */
};

/* Set `source`; the rest start as zero. */
struct condition {
    const struct field_condition *source;
    VECTOR(struct value) values; /* for the caller to fill: one for each of the source's fields */

    struct map trees; /* by a hash of the values' types */
    struct buffer text;
    struct pool pool;
};

/* Fails if the condition makes no sense for such values, as when it adds to a string. */
struct sonde_error *condition_test(struct condition *condition, enum verdict *out);
void condition_free(struct condition *condition);

#endif
