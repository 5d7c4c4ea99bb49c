/* The event `locks`, as the probe engine takes it. */
#ifndef SOURCE_LOCKS_LOCKS_H
#define SOURCE_LOCKS_LOCKS_H

#include "engine/program/inner_source.h"
#include "target/setup.h"

/* Adds nothing unless the run has that event. */
struct sonde_error *locks_add_source(const struct run_setup *setup, struct inner_sources *sources);

#endif
