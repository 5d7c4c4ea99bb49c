/* The clock of `nsecs`: a line from ticks to nanoseconds, in the store for all threads to use. */
#include "base/clock.h"
#include "arch/ticks.h"
#include "source/script/machine.h"

#include <inttypes.h>

#define FIRST_BASELINE_NS (300 * NS_PER_US)
#define LONGEST_STEERING_NS (100 * NS_PER_MS)
#define LARGEST_DRIFT_NS (10 * NS_PER_MS) /* as after a suspend; it is made up in one step */
#define GENTLEST_STEERING 2000            /* the slope is off by no more than one part in this */

static void set_clock(struct store_header *header, uint64_t ticks, uint64_t ns, uint64_t slope)
{
    uint64_t next = (header->clock + 1) % STORE_CLOCKS;
    header->clocks[next] =
        (struct script_clock){slope, ns - (uint64_t)((__uint128_t)ticks * slope >> 32)};
    __atomic_store_n(&header->clock, next, __ATOMIC_RELEASE);
}

void machine_start_clock(struct machine *machine)
{
    while (clock_now() - machine->clock.latest.ns < FIRST_BASELINE_NS)
        raw_pause();
    tick_clock_update(&machine->clock, ticks_now());
    set_clock(machine->shared, machine->clock.latest.ticks, machine->clock.latest.ns,
              (uint64_t)machine->clock.slope);
    machine->shared->start_ns = machine_now(machine);
}

uint64_t machine_now(const struct machine *machine)
{
    return machine->is_live && !machine->event ? script_clock_ns(machine->shared, ticks_now())
                                               : machine->time;
}

void machine_steer_clock(struct machine *machine)
{
    uint64_t now = clock_now();
    if (now < machine->steering_due)
        return;
    machine->steering_due = now + MIN(now - machine->clock.older.ns, LONGEST_STEERING_NS);
    tick_clock_update(&machine->clock, ticks_now());
    uint64_t ticks = ticks_now(), own = script_clock_ns(machine->shared, ticks);
    int64_t lag = (int64_t)(tick_clock_ns(&machine->clock, ticks) - own);
    if (imaxabs(lag) > (int64_t)LARGEST_DRIFT_NS) {
        own += (uint64_t)lag;
        lag = 0;
    }
    /* It aims to have caught up in a second. */
    int64_t slope = machine->clock.slope, most = slope / GENTLEST_STEERING;
    int64_t change = slope * lag / (int64_t)NS_PER_SECOND;
    set_clock(machine->shared, ticks, own, (uint64_t)(slope + MAX(MIN(change, most), -most)));
}
