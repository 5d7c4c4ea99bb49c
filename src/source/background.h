/*
 * Reads a source on a thread of its own. It is for one that can take a long time over a batch,
 * which would otherwise keep the other sources' rings from being emptied, and the run from being
 * stopped.
 */
#ifndef SOURCE_BACKGROUND_H
#define SOURCE_BACKGROUND_H

#include "source/source.h"

/* Takes the source, whose `stop` must be safe during its `read`. */
struct source *source_in_background(struct source *inner);

#endif
