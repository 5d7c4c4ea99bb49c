/* Trees as text, much as a definition without debug information would say them. */
#ifndef FETCH_DESCRIBE_H
#define FETCH_DESCRIBE_H

#include "base/buffer.h"
#include "fetch/program.h"

void ir_describe(const struct ir *ir, struct buffer *out);
void shape_describe(const struct shape *shape, struct buffer *out);

#endif
