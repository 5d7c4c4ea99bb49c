/* What the library's own consumers may ask of a run, beyond <sonde/run.h>. */
#ifndef RUN_RUN_H
#define RUN_RUN_H

#include "stream/tally.h"

#include <sonde/run.h>

/* sonde_run_start, for a consumer that may take tallies. */
struct sonde_error *run_start(const struct sonde_run_options *options,
                              const struct tally_request *tallies, struct sonde_stream **out);

/* Whether it has attached to processes that would wait for us if we were suspended. */
bool run_holds_other_processes(struct sonde_stream *stream);

#endif
