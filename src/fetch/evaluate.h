/* Reads a value in the controller, for a thread that runs no hook of ours. */
#ifndef FETCH_EVALUATE_H
#define FETCH_EVALUATE_H

#include "base/buffer.h"
#include "fetch/interpret.h"
#include "fetch/program.h"

/* Appends one value of stream/value.h. The inputs must have `value`, `load` and `bytes`. */
void shape_evaluate(const struct shape *shape, const struct ir_inputs *inputs,
                    struct buffer *payload);

#endif
