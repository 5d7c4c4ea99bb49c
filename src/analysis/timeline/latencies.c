#include "analysis/timeline/latencies.h"

bool latencies_add(struct latencies *latencies, uint32_t place, uint64_t ns)
{
    VECTOR_EXTEND(&latencies->longest, (size_t)place + 1);
    VECTOR_EXTEND(&latencies->slots, (size_t)place + 1);
    uint64_t *longest = &latencies->longest.items[place];
    uint32_t *slot = &latencies->slots.items[place];
    if (UNLIKELY(*longest && !*slot)) {
        struct durations first = latencies_of(latencies, place);
        VECTOR_PUSH(&latencies->repeated, first);
        *slot = (uint32_t)latencies->repeated.count;
    }
    if (*slot)
        durations_add(&latencies->repeated.items[*slot - 1], ns);
    if (LIKELY(ns < *longest))
        return false;
    *longest = ns + 1;
    return true;
}

struct durations latencies_of(const struct latencies *latencies, uint32_t place)
{
    struct durations single = {0};
    if (place >= latencies->longest.count || !latencies->longest.items[place])
        return single;
    if (latencies->slots.items[place])
        return latencies->repeated.items[latencies->slots.items[place] - 1];
    durations_add_slowly(&single, latencies->longest.items[place] - 1);
    return single;
}

void latencies_free(struct latencies *latencies)
{
    VECTOR_EACH (durations, &latencies->repeated)
        durations_free(durations);
    VECTOR_FREE(&latencies->repeated);
    VECTOR_FREE(&latencies->slots);
    VECTOR_FREE(&latencies->longest);
}
