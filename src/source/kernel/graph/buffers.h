/* ftrace's ring buffers, one for each CPU, read as the kernel has them. */
#ifndef SOURCE_KERNEL_GRAPH_BUFFERS_H
#define SOURCE_KERNEL_GRAPH_BUFFERS_H

#include "source/kernel/collect/rings.h"
#include "source/kernel/graph/tracer.h"

enum graph_record_kind {
    GRAPH_ENTRY,
    GRAPH_EXIT,
    GRAPH_GAP, /* the beginning or the end of a time whose records were overwritten */
};

/* What the buffers put in the queue. */
struct graph_record {
    uint64_t time;
    uint64_t address; /* of the hook, at or just after the function's start */
    int32_t tid;
    uint32_t too_deep; /* at an exit: how many calls of the thread ever had no room on its stack */
    uint16_t cpu;
    uint16_t depth;
    uint8_t kind;
};

struct graph_buffers;

/* Sets `*out` even on failure. Borrows the tracer. */
struct sonde_error *graph_buffers_open(const struct tracer *tracer, const struct cpu_list *cpus,
                                       struct graph_buffers **out);
/* Accepts NULL. */
void graph_buffers_close(struct graph_buffers *buffers);

ring_feed graph_buffers_drain;

/* How many records the kernel has overwritten or dropped so far. */
uint64_t graph_buffers_lost(const struct graph_buffers *buffers);

/* Warns of what was read and could not be used. */
void graph_buffers_report(const struct graph_buffers *buffers, struct catalog *catalog);

#endif
