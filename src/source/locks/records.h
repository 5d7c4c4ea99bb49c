/* What the records of runtime/locks.h mean. */
#ifndef SOURCE_LOCKS_RECORDS_H
#define SOURCE_LOCKS_RECORDS_H

#include "engine/program/inner_source.h"

bool locks_interpret(struct inner_source *inner, struct interpreter *interpreter,
                     const struct lane *lane, uint32_t word, struct cursor data);

#endif
