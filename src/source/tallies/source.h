/* The kernel's source, with eBPF to add up the hits of those tracepoints that allow it. */
#ifndef SOURCE_TALLIES_SOURCE_H
#define SOURCE_TALLIES_SOURCE_H

#include "source/source.h"

source_factory tallying_kernel_source_create;

#endif
