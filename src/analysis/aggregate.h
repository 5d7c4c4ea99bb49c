/* Adds events up into rows: one for each point and key. Memory does not grow with the events. */
#ifndef ANALYSIS_AGGREGATE_H
#define ANALYSIS_AGGREGATE_H

#include "analysis/durations.h"
#include "analysis/grouping.h"
#include "analysis/histogram.h"
#include "analysis/open_calls.h"

struct measures {
    struct presence presence;
    uint64_t total_ns; /* of outermost calls only */
    uint64_t self_ns;
    struct durations durations;
    struct cut_counts cut;
    uint64_t errors; /* of system calls */

    uint64_t period;     /* of samples */
    uint64_t enabled_ns; /* of a multiplexed counter */
    uint64_t running_ns;

    struct histogram histogram;
    uint64_t unmeasured; /* values that a sum or the histogram could not take */
    struct sum sums[];
};

struct row {
    uint64_t count;
    struct measures *measures; /* NULL while the count is all there is */
};

struct row_key {
    uint32_t point; /* if the grouping joins points, any one of the type */
    uint32_t size : 31;
    bool approximate : 1;  /* one of the row's points is */
    const uint8_t *values; /* one of stream/value.h for each field of the key */
};

struct aggregate {
    const struct catalog *catalog;
    struct grouping grouping;
    /* Without a key, a row's index is its point, and rows past the end have a count of 0. */
    VECTOR(struct row) rows;

    uint64_t
        least_ns; /* shorter calls are left out, but are still no part of their caller's self */

    /* Optional: points that it selects are never joined with those that it does not. */
    bool (*selects)(const void *data, uint32_t point);
    const void *selects_data;

    VECTOR(struct row_key) keys;
    struct map key_index;
    struct map type_points;
    struct map joined_points; /* for each point, the one that stands for it */
    struct map named_contexts;
    struct open_calls open;
    struct buffer scratch;
    struct pool pool;
};

/* `fields` may be NULL. */
struct aggregate *aggregate_new(const struct catalog *catalog,
                                const struct grouping_fields *fields);
void aggregate_free(struct aggregate *aggregate);

void aggregate_add_events(struct aggregate *aggregate, const struct event *events, size_t count);
void aggregate_add_totals(struct aggregate *aggregate, const struct total *totals, size_t count);

/* Joins the rows of threads that have one name by now. Due before rows are shown. */
void aggregate_join_names(struct aggregate *aggregate);

struct open_time {
    uint64_t total_ns;
    uint64_t self_ns;
    uint64_t longest_ns;
};

/* Once names are joined: for each row, what its open calls would add if they ended at `time`. The
 * caller frees it. */
struct open_time *aggregate_open_times(struct aggregate *aggregate, uint64_t time);

/* Starts a new interval. Open calls stay open. */
void aggregate_clear(struct aggregate *aggregate);

/* The row of a point's totals, which is made if need be. */
uint32_t aggregate_row_without_key(struct aggregate *aggregate, uint32_t point);

struct row_key aggregate_key(const struct aggregate *aggregate, uint32_t row);

/* Whether the row's count may differ from how often the source ran. */
bool aggregate_is_approximate(const struct aggregate *aggregate, uint32_t row);

/* Never NULL: all zero, but without sums, for a row that has none. */
const struct measures *row_measures(const struct row *row);

/* The count, scaled up if the counter ran for only part of the time. */
uint64_t row_scaled_count(const struct row *row);

/* Whether counters are being counted, rather than sampled. */
bool batch_has_counter_totals(const struct batch *batch, const struct catalog *catalog);

#endif
