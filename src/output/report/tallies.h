/* When a report can do with the tallies of stream/tally.h in place of events. */
#ifndef OUTPUT_REPORT_TALLIES_H
#define OUTPUT_REPORT_TALLIES_H

#include "stream/stream.h"

#include <sonde/report.h>

/*
 * For a consumer that is about to read the stream with these options. The run gives tallies only if
 * it was started for the same.
 */
void stream_confirm_tallies(struct sonde_stream *stream, const struct sonde_report_options *options,
                            bool needs_callers);

#endif
