/* The source that patches running code: every probe that is not the kernel's. */
#ifndef SOURCE_PROBES_PROBES_H
#define SOURCE_PROBES_PROBES_H

#include "source/source.h"

source_factory probes_source_new;

#endif
