/* Decides which events eBPF can add up with the result that their records would give. */
#ifndef SOURCE_TALLIES_CHOICE_H
#define SOURCE_TALLIES_CHOICE_H

#include "base/clock.h"
#include "source/tallies/task.h"

/* Each reading waits for the kernel to finish with the maps, which takes tens of milliseconds. */
#define TALLY_PERIOD_NS (100 * NS_PER_MS)
/* A frame has a bit for each task, and so do the pairs come first among them. */
#define MOST_TALLIED_PAIRS 64

struct tally_choice {
    tally_tasks tasks;
    struct map obstacles; /* the reason for each subscription with records that is in no task */
    struct pool pool;
};

void tallies_choose(const struct armed *armed, struct kernel_symbols *symbols,
                    struct tally_choice *out);
void tally_choice_free(struct tally_choice *choice);

#endif
