/* What code without a C library needs from the CPU: raw_system_call, raw_ticks and raw_pause. */
#ifndef ARCH_INLINE_H
#define ARCH_INLINE_H

#include "arch/x86_64/inline.h"

#endif
