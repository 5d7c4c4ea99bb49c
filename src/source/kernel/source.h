/* The source of all that comes through perf_event_open. */
#ifndef SOURCE_KERNEL_SOURCE_H
#define SOURCE_KERNEL_SOURCE_H

#include "source/source.h"

source_factory kernel_source_create;

#endif
