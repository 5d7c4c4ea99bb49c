/* Adding a stream up: counts, times, histograms, profiles and call graphs. */
#ifndef SONDE_REPORT_H
#define SONDE_REPORT_H

#include <sonde/run.h>
#include <sonde/stream.h>
#include <stdio.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

enum sonde_report_view {
    SONDE_REPORT_TABLE,
    SONDE_REPORT_TREE,
    SONDE_REPORT_CALLERS,
    SONDE_REPORT_CALLEES,
};

/* Zero is the default of every member. Lists end with NULL. */
struct sonde_report_options {
    size_t size; /* set to sizeof(struct sonde_report_options) */

    const pid_t *pids; /* only the events of these; ended by 0 */
    const pid_t *tids; /* the same, but for the heap's report */

    const char *const *by;  /* a row for each point and each value of these fields */
    const char *const *per; /* the same, with the points of a definition or event joined */
    const char *const *sums;
    const char *histogram;

    enum sonde_report_view view;
    const char *sort; /* count, total, self, mean, min, max, p50, p99, sum, key or name */
    const char *const *functions; /* globs that select the rows, or the roots of the tree */
    uint64_t limit;               /* rows in a table; by default all, unless on a terminal */
    uint64_t depth;               /* of the tree */
    double min_percent;           /* the least share that the tree shows; negative for all */
    bool all;                     /* rows of 0, and every skipped point */

    uint64_t interval_ns;  /* a table for each interval, rather than one for the whole */
    const char *separator; /* rows as the fields of `perf stat -x` */
    bool json;

    const char *const *wrappers; /* globs for more functions that only pass allocations on */
    bool no_fold;                /* leaves all such functions in the heap's stacks */

    uint64_t min_duration_ns; /* only the calls and the waits that take at least this long */

    /* In place of the tables: how the slow calls of these functions or spans differ from the rest.
     */
    const char *slow;       /* a glob */
    uint64_t slow_above_ns; /* by default the slowest 1% are slow */
};

/* Finds what is wrong with the options alone, before there is a stream. */
SONDE_API struct sonde_error *sonde_report_check(const struct sonde_report_options *options);

/* If not, a run may be started with `counts_suffice`. */
SONDE_API bool sonde_report_needs_events(const struct sonde_report_options *options);

/*
 * As sonde_run_start, but the probes are made so that each thread adds up its own hits, which is
 * much faster. It does so if the stream is then given to sonde_report, sonde_top or
 * sonde_series_add, with these options. What they point to must outlive the stream.
 */
SONDE_API struct sonde_error *sonde_report_start_run(const struct sonde_report_options *options,
                                                     const struct sonde_run_options *run,
                                                     struct sonde_stream **out);

/* Reads the stream to its end, and prints the report. */
SONDE_API struct sonde_error *sonde_report(struct sonde_stream *stream,
                                           const struct sonde_report_options *options, FILE *file);

#ifdef __cplusplus
}
#endif

#endif
