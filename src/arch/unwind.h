/*
 * How one frame leads to its caller: struct unwind_rule, struct unwind_frame and unwind_step().
 * Freestanding, since the controller and the target unwind with the same code.
 */
#ifndef ARCH_UNWIND_H
#define ARCH_UNWIND_H

#include "arch/x86_64/unwind.h"

#endif
