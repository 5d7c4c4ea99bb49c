/* The rows of an aggregate as people see them: their kinds, order, names and keys. */
#ifndef OUTPUT_REPORT_ROWS_H
#define OUTPUT_REPORT_ROWS_H

#include "analysis/aggregate.h"

#include <sonde/report.h>

#define REASON_NEVER_RAN "other events held the CPU's counters throughout"

enum row_kind {
    ROW_HITS,
    ROW_CALLS,
    ROW_SAMPLES,
    ROW_COUNTER,
};

enum sort_key {
    SORT_DEFAULT,
    SORT_COUNT,
    SORT_TOTAL,
    SORT_SELF,
    SORT_MEAN,
    SORT_MIN,
    SORT_MAX,
    SORT_P50,
    SORT_P99,
    SORT_SUM,
    SORT_KEY,
    SORT_NAME,
};

struct ordered_row {
    uint64_t rank; /* the lowest comes first */
    uint32_t row;
    enum row_kind kind;
};

struct row_order {
    VECTOR(struct ordered_row) rows;
};

struct aggregate *aggregate_for_report(const struct catalog *catalog,
                                       const struct sonde_report_options *options);

/* NULL is SORT_DEFAULT. */
struct sonde_error *sort_key_parse(const char *name, enum sort_key *out);

/* Which of the points that never fired get a row. Skipped points never do. */
enum empty_rows {
    EMPTY_NONE,
    EMPTY_NAMED,
    EMPTY_ALL,
};

struct row_order rows_gather(struct aggregate *aggregate, enum empty_rows empty);

/* Largest first, but for keys and names. By default that is by count. */
void rows_sort(struct aggregate *aggregate, struct row_order *order, enum sort_key key);

const struct event_type *row_type(const struct aggregate *aggregate, uint32_t row);
enum row_kind row_kind(const struct aggregate *aggregate, uint32_t row);

/* Borrowed until `scratch` is used again. */
const char *row_event_name(const struct aggregate *aggregate, uint32_t row, struct buffer *scratch);

/* For people: with the label of its probe, and a call by its function alone. Borrowed likewise. */
const char *row_shown_name(const struct aggregate *aggregate, uint32_t row, struct buffer *scratch);

/* One field of a row's key. A stack is its functions, innermost first, on one line. */
void row_key_as_text(struct buffer *out, struct aggregate *aggregate, uint32_t row, size_t field);

/* The stack in a row's key, or 0. */
uint32_t row_key_stack(struct aggregate *aggregate, uint32_t row);

/* The keys that say which row it is: event, those of its point, and key. */
void row_identity_as_json(struct buffer *out, struct aggregate *aggregate, uint32_t row);

/* The summary's key `limit`, if the options allow only so many rows. */
void limit_as_json(struct buffer *out, const struct sonde_report_options *options);

#endif
