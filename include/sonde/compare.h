/* Setting streams side by side: the change between two, and the spread among several. */
#ifndef SONDE_COMPARE_H
#define SONDE_COMPARE_H

#include <sonde/report.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Reads both streams to their ends, and prints what grew and what shrank. Rows are matched by
 * name, so the programs may be different builds. Of the options it takes the grouping but for the
 * histogram, `sort` (count, total, self, sum, bytes, leaked or peak), `limit`, `all` and `json`.
 */
SONDE_API struct sonde_error *sonde_diff(struct sonde_stream *old_stream,
                                         struct sonde_stream *new_stream,
                                         const struct sonde_report_options *options, FILE *file);

/* One side of a comparison: a stream, or else the JSON that a report has printed. */
struct sonde_compared {
    struct sonde_stream *stream;
    FILE *json;
    const char *name; /* for messages, such as its path */
};

struct sonde_comparison {
    size_t size; /* set to sizeof(struct sonde_comparison) */
    const struct sonde_compared *old_side;
    const struct sonde_compared *new_side;
    /* How much each row may grow, as in "count=5%" or "leaked_bytes=0". Ended by NULL. */
    const char *const *limits;
    bool strict; /* also fail if a side that is JSON has skipped, lost or left out anything */
};

/*
 * As sonde_diff, but a side may be JSON, and rows may have limits. If a row grew by more than one,
 * the error is of the kind SONDE_ERROR_ABOVE_LIMIT. Limits that cannot be checked, as when events
 * were lost or no row has the measure, give an error of another kind.
 */
SONDE_API struct sonde_error *sonde_compare(const struct sonde_comparison *comparison,
                                            const struct sonde_report_options *options, FILE *file);

struct sonde_series;

/* Means over runs of one command. The options, as for a table, must outlive the series. */
SONDE_API struct sonde_error *sonde_series_new(const struct sonde_report_options *options,
                                               struct sonde_series **out);

/* Reads the stream to its end. */
SONDE_API struct sonde_error *sonde_series_add(struct sonde_series *series,
                                               struct sonde_stream *stream);
SONDE_API struct sonde_error *sonde_series_print(struct sonde_series *series, FILE *file);

/* Accepts NULL. */
SONDE_API void sonde_series_free(struct sonde_series *series);

#ifdef __cplusplus
}
#endif

#endif
