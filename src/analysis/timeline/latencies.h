/* The durations of each place's calls. One that was called once takes only a few bytes. */
#ifndef ANALYSIS_TIMELINE_LATENCIES_H
#define ANALYSIS_TIMELINE_LATENCIES_H

#include "analysis/durations.h"
#include "base/vector.h"

/* All zero is none. */
struct latencies {
    VECTOR(uint64_t) longest; /* by place, plus one */
    VECTOR(uint32_t) slots;   /* by place: its index in `repeated` plus one, from its second call */
    VECTOR(struct durations) repeated;
};

/* Returns whether the call is longer than all before it. */
bool latencies_add(struct latencies *latencies, uint32_t place, uint64_t ns);

/* A view, not to be freed. Its count is 0 for a place that had no calls. */
struct durations latencies_of(const struct latencies *latencies, uint32_t place);

static inline bool latencies_is_longest(const struct latencies *latencies, uint32_t place,
                                        uint64_t ns)
{
    return latencies->longest.items[place] == ns + 1;
}

void latencies_free(struct latencies *latencies);

#endif
