/* What the library's own consumers may ask of a run, beyond <sonde/run.h>. */
#ifndef RUN_RUN_H
#define RUN_RUN_H

#include "target/setup.h"

#include <sonde/run.h>

/* sonde_run_start, for a consumer that may take tallies. */
struct sonde_error *run_start(const struct sonde_run_options *options,
                              const struct tally_request *tallies, struct sonde_stream **out);

/* sonde_run_start, with a guest that must outlive the stream. */
struct sonde_error *run_start_with_guest(const struct sonde_run_options *options,
                                         const struct run_guest *guest, struct sonde_stream **out);

/* As sonde_stream_stop, but with no wait for the command to die of a Ctrl-C. */
void run_end_now(struct sonde_stream *stream);

/* Whether it has attached to processes that would wait for us if we were suspended. */
bool run_holds_other_processes(struct sonde_stream *stream);

#endif
