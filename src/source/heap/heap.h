/* The heap event, as the probe engine takes it. */
#ifndef SOURCE_HEAP_HEAP_H
#define SOURCE_HEAP_HEAP_H

#include "engine/program/inner_source.h"
#include "target/setup.h"

/* Adds nothing unless the run has that event. */
struct sonde_error *heap_add_source(const struct run_setup *setup, struct inner_sources *sources);

#endif
