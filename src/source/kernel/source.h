/* The source of all that comes through perf_event_open. */
#ifndef SOURCE_KERNEL_SOURCE_H
#define SOURCE_KERNEL_SOURCE_H

#include "source/kernel/adder.h"
#include "source/source.h"

/* As a source_factory. `make_adder` is called once the events are open. */
struct sonde_error *kernel_source_create(const struct run_setup *setup, adder_factory *make_adder,
                                         struct source **out);

#endif
