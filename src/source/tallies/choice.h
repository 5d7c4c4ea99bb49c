/* Decides which events eBPF can add up with the result that their records would give. */
#ifndef SOURCE_TALLIES_CHOICE_H
#define SOURCE_TALLIES_CHOICE_H

#include "base/clock.h"
#include "source/kernel/collect/arm.h"

/* Each reading waits for the kernel to finish with the maps, which takes tens of milliseconds. */
#define TALLY_PERIOD_NS (100 * NS_PER_MS)

/* Each gives NULL, or the reason why not: for any event of the run, and for one. */
struct sonde_error *tallies_check_run(const struct armed *armed);
struct sonde_error *tallies_check_event(const struct armed *armed,
                                        const struct subscription *subscription);

#endif
