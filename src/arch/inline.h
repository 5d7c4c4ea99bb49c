/* What code without a C library needs from the CPU: system calls, the clock, registers. */
#ifndef ARCH_INLINE_H
#define ARCH_INLINE_H

#include "arch/x86_64/guarded.h"
#include "arch/x86_64/inline.h"
#include "arch/x86_64/real.h"

#endif
