/* The source that patches running code: every probe that is not the kernel's. */
#ifndef SOURCE_PROBES_PROBES_H
#define SOURCE_PROBES_PROBES_H

#include "source/source.h"

source_factory probes_source_new;
/* For a run that began without one, and is to have probes added. */
struct source *probes_source_empty(const struct run_setup *setup);

#endif
