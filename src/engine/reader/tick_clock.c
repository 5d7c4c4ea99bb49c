#include "engine/reader/tick_clock.h"

#include "arch/ticks.h"
#include "base/clock.h"
#include "base/memory.h"

/* NTP changes the slope, so it is taken over the last second or two. */
#define BASELINE_NS NS_PER_SECOND
#define LONGEST_GAP_NS (20 * NS_PER_MS)

static struct clock_pair read_pair(void)
{
    enum {
        TRIES = 8
    };
    struct clock_pair best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (unsigned i = 0; i < TRIES; i++) {
        uint64_t before = ticks_now();
        uint64_t ns = clock_now();
        uint64_t width = ticks_now() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct clock_pair){before + width / 2, ns};
        }
    }
    return best;
}

void tick_clock_start(struct tick_clock *clock)
{
    struct clock_pair pair = read_pair();
    *clock = (struct tick_clock){pair, pair, pair, 0};
}

void tick_clock_update(struct tick_clock *clock, uint64_t now_ticks)
{
    /* A slope holds no further than it was measured. */
    uint64_t gap = tick_clock_ns(clock, now_ticks) - clock->latest.ns;
    if (clock->slope && gap < MIN(LONGEST_GAP_NS, (clock->latest.ns - clock->older.ns) / 2))
        return;
    clock->latest = read_pair();
    if (clock->latest.ns - clock->next_older.ns > BASELINE_NS) {
        clock->older = clock->next_older;
        clock->next_older = clock->latest;
    }
    clock->slope = (int64_t)(((__uint128_t)(clock->latest.ns - clock->older.ns) << 32) /
                             MAX(clock->latest.ticks - clock->older.ticks, 1));
}
