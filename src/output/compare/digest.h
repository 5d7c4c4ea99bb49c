/* The rows of streams under their names, which unlike ids mean the same in every stream. */
#ifndef OUTPUT_COMPARE_DIGEST_H
#define OUTPUT_COMPARE_DIGEST_H

#include "stream/stream.h"

#include <sonde/report.h>

enum quantity {
    QUANTITY_COUNT,
    QUANTITY_TOTAL,
    QUANTITY_SELF,
    QUANTITY_PERIOD,
    QUANTITY_BYTES,
    QUANTITY_LEAKED,
    QUANTITY_PEAK,
    QUANTITY_SUM, /* of the first field that is summed */
    QUANTITY_END,
};

enum digest_kind {
    DIGEST_COUNTER,
    DIGEST_CALLS,
    DIGEST_HITS,
    DIGEST_SAMPLES,
    DIGEST_HEAP,
    DIGEST_KIND_END,
};

struct amounts {
    __int128_t of[QUANTITY_END];
};

struct digest_entry {
    const char *name;
    const char *identity; /* the JSON keys that say which row it is */
    const char *refusal;  /* why a counter has no count, or NULL */
    enum digest_kind kind;
    bool is_time; /* of a counter's count, or of samples' period */
    struct amounts amounts;
};

/* All zero is an empty one. */
struct digest {
    VECTOR(struct digest_entry) entries;
    struct map index;
    struct pool pool;
};

/* Reads the stream to its end. The amounts are then its own: 0 for rows of earlier streams. */
struct sonde_error *digest_read(struct digest *digest, struct sonde_stream *stream,
                                const struct sonde_report_options *options);
void digest_free(struct digest *digest);

/* NULL where rows of that kind do not have the quantity. */
const char *quantity_key(enum digest_kind kind, enum quantity quantity);
const char *quantity_title(enum digest_kind kind, enum quantity quantity);

/* In its unit, and with a minus if it is negative. */
void amount_as_text(struct buffer *out, const struct digest_entry *entry, enum quantity quantity,
                    __int128_t amount);

#endif
