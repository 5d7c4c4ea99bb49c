/* Which bar of a script's histogram a number belongs to. */
#ifndef RUNTIME_SCRIPT_BARS_H
#define RUNTIME_SCRIPT_BARS_H

#include <stdint.h>

#define HIST_MOST_BITS 5
#define LHIST_MOST_BARS 1000 /* between its ends */

/*
 * For hist(value, bits) of a value that is not negative; those that are have bar 0. The first
 * 2 << bits numbers have a bar each, and each later power of two has 1 << bits bars.
 */
static inline uint64_t hist_bar(uint64_t value, unsigned bits)
{
    unsigned shift = 63 - (unsigned)__builtin_clzll(value | 1ULL << bits) - bits;
    return 1 + ((uint64_t)shift << bits) + (value >> shift);
}

static inline uint64_t hist_bar_count(unsigned bits)
{
    return hist_bar(UINT64_MAX, bits) + 1;
}

#endif
