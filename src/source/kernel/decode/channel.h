/* One perf_event_attr, and what its records are to become. */
#ifndef SOURCE_KERNEL_DECODE_CHANNEL_H
#define SOURCE_KERNEL_DECODE_CHANNEL_H

#include "source/kernel/decode/tracepoint.h"
#include "source/kernel/system/perf_interface.h"

enum sample_use {
    SAMPLES_UNUSED,
    SAMPLES_OF_COUNTER,
    SAMPLES_OF_TRACEPOINT,
    SAMPLES_OF_ALLOCATIONS,
    SAMPLES_OF_FREES,     /* in every task and on every CPU, whatever the target is */
    SAMPLES_FOR_SWITCHES, /* each lends its stack to the thread's next departure */
};

/* Switch records need no privilege, so they can stand in for two counters that do. */
enum switch_use {
    SWITCHES_UNUSED,
    SWITCHES_AS_THEY_ARE,
    SWITCHES_AS_DEPARTURES,
    SWITCHES_AS_MIGRATIONS,
};

/* What makes the event happen, and so whether it is left out when our own code does. */
enum cause {
    CAUSE_ANYTHING,
    CAUSE_RUNNING_CODE,
    CAUSE_FAULT,
};

struct channel {
    struct perf_event_attr attr;
    enum sample_use samples;
    enum switch_use switches;
    uint32_t point;
    uint32_t switch_point;
    const struct tracepoint_format *format;
    const struct kernel_site *probe;
    const struct heap_tracepoint *heap;
    enum cause cause;
    bool gives_stacks;
    /* A probe in the C library must not even queue our own hits: that would make more. Or 0. */
    int32_t ignored_pid;
    uint64_t switches_a_sample;
    /* Its records are only added up, here, since some of them may have to be left out. */
    bool tallies;
    uint64_t tally;
};

static inline bool channel_reads_group(const struct channel *channel)
{
    uint64_t format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    return (channel->attr.sample_type & PERF_SAMPLE_READ) &&
           (channel->attr.read_format & format) == format;
}

#endif
