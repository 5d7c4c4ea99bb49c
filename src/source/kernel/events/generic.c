#include "source/kernel/events/generic.h"

#include "base/memory.h"
#include "source/kernel/system/perf_interface.h"

#include <string.h>
#include <strings.h>

#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config
#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config

static const struct generic_event simple_events[] = {
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK)},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK)},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS)},
    {"cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES)},
    {"dummy", NULL, SOFTWARE(DUMMY)},
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS)},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
};

/* In the order of the kernel's enums. */
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                     "iTLB",      "branch",    "node"};
static const char *const accesses[][2] = {
    {"loads", "load-misses"},
    {"stores", "store-misses"},
    {"prefetches", "prefetch-misses"},
};

bool generic_event_at(size_t index, struct generic_event *out)
{
    if (index < COUNT_OF(simple_events)) {
        *out = simple_events[index];
        return true;
    }
    index -= COUNT_OF(simple_events);
    size_t result = index % 2, operation = index / 2 % COUNT_OF(accesses);
    size_t cache = index / 2 / COUNT_OF(accesses);
    if (cache >= COUNT_OF(caches))
        return false;
    *out = (struct generic_event){.type = PERF_TYPE_HW_CACHE,
                                  .config = cache | operation << 8 | result << 16};
    (void)snprintf(out->name, sizeof out->name, "%s-%s", caches[cache],
                   accesses[operation][result]);
    return true;
}

/* Takes the longest of some words, between bars, that the name starts with. */
static bool take_word(const char **name, const char *words)
{
    size_t longest = 0;
    for (size_t length; (length = strcspn(words, "|")); words += length + (words[length] != 0)) {
        if (strncasecmp(*name, words, length) == 0 && strchr("-", (*name)[length]))
            longest = MAX(longest, length);
    }
    *name += longest + (longest && (*name)[longest] && (*name)[longest + 1]);
    return longest != 0;
}

/* Its index, or `count` if the name starts with none. */
static size_t take_one_of(const char **name, const char *const *choices, size_t count)
{
    size_t index = 0;
    while (index < count && !take_word(name, choices[index]))
        index++;
    return index;
}

/* perf has several words for each part of CACHE[-OPERATION][-RESULT]. */
static bool cache_event_named(const char *name, struct generic_event *out)
{
    static const char *const cache_words[] = {"L1-dcache|l1-d|l1d|L1-data",
                                              "L1-icache|l1-i|l1i|L1-instruction",
                                              "LLC|L2",
                                              "dTLB|d-tlb|Data-TLB",
                                              "iTLB|i-tlb|Instruction-TLB",
                                              "branch|bpu|btb|bpc",
                                              "node"};
    static const char *const operations[] = {
        "load|loads|read", "store|stores|write",
        "prefetch|prefetches|speculative-read|speculative-load"};
    static const char *const results[] = {"refs|Reference|ops|access", "misses|miss"};
    size_t cache = take_one_of(&name, cache_words, COUNT_OF(cache_words));
    /* A part that is left out is the first of its kind. */
    size_t operation = take_one_of(&name, operations, COUNT_OF(operations)) % COUNT_OF(operations);
    size_t result = take_one_of(&name, results, COUNT_OF(results)) % COUNT_OF(results);
    return !*name &&
           generic_event_encoded(PERF_TYPE_HW_CACHE, cache | operation << 8 | result << 16, out);
}

bool generic_event_named(const char *name, struct generic_event *out)
{
    for (size_t i = 0; generic_event_at(i, out); i++) {
        if (strcasecmp(name, out->name) == 0 || (out->alias && strcasecmp(name, out->alias) == 0))
            return true;
    }
    return cache_event_named(name, out);
}

bool generic_event_encoded(uint32_t type, uint64_t config, struct generic_event *out)
{
    for (size_t i = 0; generic_event_at(i, out); i++) {
        if (out->type == type && out->config == config)
            return true;
    }
    return false;
}
