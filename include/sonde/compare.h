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
