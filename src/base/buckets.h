/* The buckets that durations are counted in. Included by the runtime too. */
#ifndef BASE_BUCKETS_H
#define BASE_BUCKETS_H

/* Each power of two is split into this many buckets of equal width. */
#define DURATION_STEP_BITS 4
#define DURATION_STEPS (1U << DURATION_STEP_BITS)
#define DURATION_BUCKETS ((65 - DURATION_STEP_BITS) * DURATION_STEPS)

#ifndef __ASSEMBLER__

#include <stdint.h>

static inline uint32_t duration_bucket(uint64_t ns)
{
    uint32_t shift = 63 - DURATION_STEP_BITS - (uint32_t)__builtin_clzll(ns | DURATION_STEPS);
    return shift * DURATION_STEPS + (uint32_t)(ns >> shift);
}

#endif
#endif
