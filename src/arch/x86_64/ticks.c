#include "arch/ticks.h"

#include "arch/inline.h"

uint64_t ticks_now(void)
{
    __asm__ volatile("lfence" : : : "memory");
    uint64_t ticks = raw_ticks();
    __asm__ volatile("lfence" : : : "memory");
    return ticks;
}
