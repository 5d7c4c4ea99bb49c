/* The live table. */
#ifndef SONDE_TOP_H
#define SONDE_TOP_H

#include <sonde/report.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Takes over `terminal` until the stream ends or the user quits, which stops the stream; then
 * leaves the last table on it. Keys come from the controlling terminal, and ncurses handles
 * SIGWINCH and SIGTSTP meanwhile. It needs LC_CTYPE to be a UTF-8 locale. Of the options it takes
 * the grouping, `sort` and `interval_ns`.
 */
SONDE_API struct sonde_error *sonde_top(struct sonde_stream *stream,
                                        const struct sonde_report_options *options, FILE *terminal);

/* Whether sonde_top can draw on this file. */
SONDE_API bool sonde_top_suits(FILE *terminal);

#ifdef __cplusplus
}
#endif

#endif
