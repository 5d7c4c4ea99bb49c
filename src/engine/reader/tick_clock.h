/* From the CPU's ticks to CLOCK_MONOTONIC, by a line through recent readings of both. */
#ifndef ENGINE_READER_TICK_CLOCK_H
#define ENGINE_READER_TICK_CLOCK_H

#include <stdint.h>

struct clock_pair {
    uint64_t ticks;
    uint64_t ns;
};

struct tick_clock {
    struct clock_pair older;
    struct clock_pair next_older;
    struct clock_pair latest;
    int64_t slope; /* ns a tick, times 2^32 */
};

void tick_clock_start(struct tick_clock *clock);
/* Takes a new reading if one is due. */
void tick_clock_update(struct tick_clock *clock, uint64_t now_ticks);

static inline uint64_t tick_clock_ns(const struct tick_clock *clock, uint64_t ticks)
{
    __int128_t distance = (int64_t)(ticks - clock->latest.ticks);
    return clock->latest.ns + (uint64_t)(distance * clock->slope >> 32);
}

/* The same but quicker, for ticks that are within hours of now, as a record's are. */
static inline uint64_t tick_clock_near_ns(const struct tick_clock *clock, uint64_t ticks)
{
    __int128_t distance = (int64_t)((ticks - clock->latest.ticks) << 16);
    return clock->latest.ns + (uint64_t)(distance * (clock->slope << 16) >> 64);
}

#endif
