/* -e syscalls, as the probe engine takes it. */
#ifndef SOURCE_SYSTEM_CALLS_SYSTEM_CALLS_H
#define SOURCE_SYSTEM_CALLS_SYSTEM_CALLS_H

#include "engine/program/inner_source.h"
#include "target/setup.h"

/* Adds nothing unless the run has that event. The source stays in `sources` even after a failure.
 */
struct sonde_error *system_calls_add_source(const struct run_setup *setup,
                                            struct inner_sources *sources);

#endif
