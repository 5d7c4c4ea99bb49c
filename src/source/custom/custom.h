/* The source that a program brings in sonde_run_options.source. */
#ifndef SOURCE_CUSTOM_CUSTOM_H
#define SOURCE_CUSTOM_CUSTOM_H

#include "source/source.h"

source_factory custom_source_new;

#endif
