/* Machine code for the simple parts of a condition, so that a false one costs almost nothing. */
#ifndef ARCH_FILTER_H
#define ARCH_FILTER_H

#include "base/buffer.h"
#include "fetch/ir.h"

/*
 * Appends code that skips the routine call after it when the condition is certain to be false. It
 * may append nothing. The code changes only the flags, and can be placed anywhere.
 */
void filter_compile(const struct ir *condition, struct buffer *out);

#endif
