/* The CPU's own clock, which records hold. */
#ifndef ARCH_TICKS_H
#define ARCH_TICKS_H

#include <stdint.h>

/* Read after everything before it, and before everything after it. */
uint64_t ticks_now(void);

#endif
