/*
 * What did not pair up, for each definition of a span. The counts are properties of the catalog,
 * so a recording keeps them.
 */
#ifndef STREAM_SPAN_COUNTS_H
#define STREAM_SPAN_COUNTS_H

#include "stream/catalog.h"

/* Recordings hold the counts in this order. */
enum span_count {
    SPAN_UNMATCHED_ENDS, /* ENDs that found no open START */
    SPAN_NEVER_ENDED,    /* STARTs that no END closed, and whose spans are therefore unfinished */
    SPAN_FAILED_STARTS,  /* STARTs whose key was an error, and which therefore began no span */
    SPAN_REUSED_KEYS,    /* STARTs with the key of a span that was still open */
    SPAN_COUNT_KINDS,
};

struct span_counts {
    const char *name;
    uint64_t of[SPAN_COUNT_KINDS];
};

typedef VECTOR(struct span_counts) span_counts_vector;

void span_counts_store(struct catalog *catalog, const struct span_counts *counts);

/* The caller frees the vector. The names live as long as the catalog. */
span_counts_vector span_counts_list(const struct catalog *catalog);

/* As JSON has it, such as "unmatched_ends". */
const char *span_count_key(enum span_count count);

/* "NAME: 2 unmatched ends", or NULL if every count is 0. The caller frees it. */
char *span_counts_describe(const struct span_counts *counts);

#endif
