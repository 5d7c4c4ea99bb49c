/* Records that carry a probe's values, and the calls that hold on to them until they end. */
#ifndef ENGINE_READER_VALUES_H
#define ENGINE_READER_VALUES_H

#include "engine/reader/records.h"

/* For a point, the entry of a call or its result. `data` starts with the reading's number. */
void interpret_values(struct interpreter *interpreter, const struct lane *lane, uint32_t word,
                      uint64_t sp, struct cursor data);

#endif
