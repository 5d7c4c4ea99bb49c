/* The rows of streams under their names, which unlike ids mean the same in every stream. */
#ifndef OUTPUT_COMPARE_DIGEST_H
#define OUTPUT_COMPARE_DIGEST_H

#include "analysis/notes.h"

#include <sonde/report.h>

enum quantity {
    QUANTITY_COUNT,
    QUANTITY_CONTENDED,
    QUANTITY_TOTAL,
    QUANTITY_SELF,
    QUANTITY_PERIOD,
    QUANTITY_BYTES,
    QUANTITY_WASTED, /* shown only where it is sorted by, since most heaps have none */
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
    DIGEST_WAITS,
    DIGEST_HEAP, /* plus an enum resource */
    DIGEST_DESCRIPTORS,
    DIGEST_MAPPINGS,
    DIGEST_LOCKS,
    DIGEST_KIND_END,
};

static inline bool digest_kind_is_of_heap(enum digest_kind kind)
{
    return kind >= DIGEST_HEAP && kind < DIGEST_HEAP + RESOURCE_COUNT;
}

static inline bool digest_kind_is_by_stack(enum digest_kind kind)
{
    return kind == DIGEST_WAITS || digest_kind_is_of_heap(kind);
}

/* By entry. A column ends with its last amount that is not 0, so unused ones take no room. */
struct amounts {
    VECTOR(uint64_t) columns[QUANTITY_SUM];
    VECTOR(__int128_t) sums;
};

__int128_t amount_of(const struct amounts *amounts, size_t entry, enum quantity quantity);
void amounts_add(struct amounts *amounts, size_t entry, enum quantity quantity, __int128_t amount);
void amounts_free(struct amounts *amounts);

struct digest_entry {
    const char *name;
    enum digest_kind kind;
    bool is_time;        /* of a counter's count, or of samples' period */
    bool is_approximate; /* in any of the streams */
};

/* Where an entry was first seen: as JSON keys, or as a point or a stack of a catalog. */
struct digest_origin {
    const char *json;
    const struct catalog *catalog;
    uint32_t id;
    bool is_approximate; /* its keys say so already */
};

/* All zero is an empty one. */
struct digest {
    bool streams_stay_open; /* so that origins can be kept as ids, which are far smaller */
    VECTOR(struct digest_origin) origins; /* beside the entries, and only for JSON */
    VECTOR(struct digest_entry) entries;
    struct amounts amounts;
    struct notes notes; /* like the amounts, those of the stream that was read last */
    struct map index;
    struct map refusals;
    struct pool pool;
};

/* The keys that say which row it is. Only in a digest that was read for JSON. */
void digest_identity_as_json(struct buffer *out, const struct digest *digest, size_t entry);

/* Why a counter has no count, or NULL. */
const char *digest_refusal(const struct digest *digest, size_t entry);

/* Reads the stream to its end. The amounts are then its own: 0 for rows of earlier streams. */
struct sonde_error *digest_read(struct digest *digest, struct sonde_stream *stream,
                                const struct sonde_report_options *options);
void digest_free(struct digest *digest);

/* Whether rows of that kind have the quantity, under these options. */
bool quantity_applies(enum digest_kind kind, enum quantity quantity,
                      const struct sonde_report_options *options);

/* NULL where rows of that kind do not have the quantity. */
const char *quantity_key(enum digest_kind kind, enum quantity quantity);
const char *quantity_title(enum digest_kind kind, enum quantity quantity);

/* In its unit, and with a minus if it is negative. */
void amount_as_text(struct buffer *out, const struct digest_entry *entry, enum quantity quantity,
                    __int128_t amount);

#endif
