/* What the library's own consumers may ask of a run, beyond <sonde/run.h>. */
#ifndef RUN_RUN_H
#define RUN_RUN_H

#include <sonde/run.h>

/* Whether it has attached to processes that would wait for us if we were suspended. */
bool run_holds_other_processes(struct sonde_stream *stream);

#endif
