/*
 * Many kernel functions at once, through ftrace's function graph tracer. The kernel arms and
 * removes all of them in one step, whereas it takes tens of milliseconds for each kprobe. Their
 * entries and exits join the records of perf's rings, and become events as the hits of kprobes do.
 */
#ifndef SOURCE_KERNEL_GRAPH_GRAPH_H
#define SOURCE_KERNEL_GRAPH_GRAPH_H

#include "source/kernel/collect/arm.h"
#include "source/kernel/decode/decoder.h"
#include "source/kernel/probes/inline.h"

struct graph;

/* Marks the points that it takes. NULL, with a warning that says why, if it can take none. */
struct graph *graph_take(struct armed *armed, struct kernel_symbols *symbols,
                         struct plain_point *points, size_t count);

/* Once the rings are open, to whose queue it adds its records. */
struct sonde_error *graph_connect(struct graph *graph, struct armed *armed);

/* Accepts NULL. */
void graph_enable(struct graph *graph, bool enable);

void graph_decode(struct graph *graph, struct perf_decoder *decoder, struct cursor bytes);

/* The events that were lost since the last call. Accepts NULL. */
uint64_t graph_take_losses(struct graph *graph, bool is_last);

/* Once the rings are closed. Accepts NULL. */
void graph_free(struct graph *graph);

#endif
