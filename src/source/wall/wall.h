/* `-e wall`: samples of every thread, running or blocked. It needs ptrace, and no perf events. */
#ifndef SOURCE_WALL_WALL_H
#define SOURCE_WALL_WALL_H

#include "source/source.h"

source_factory wall_source_new;

#endif
