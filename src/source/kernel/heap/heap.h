/*
 * The event kernel-heap: the hits of the allocators' tracepoints, as events of ROLE_ALLOCATION.
 *
 * Any task may free a block, so frees are watched in all of them, and each becomes an event of the
 * thread that allocated the block. Consumers then account for it as they do for a process's heap.
 */
#ifndef SOURCE_KERNEL_HEAP_HEAP_H
#define SOURCE_KERNEL_HEAP_HEAP_H

#include "source/kernel/decode/decoder.h"
#include "source/kernel/heap/tracepoints.h"
#include "source/source.h"

/* Adds the tracepoints to `events`, and sets the decoder's `heap`, even if it then fails. */
struct sonde_error *kernel_heap_add(const struct run_setup *setup, struct event_list *events,
                                    struct perf_decoder *decoder);

/* Each accepts a decoder without a heap. The first tells the catalog what was not counted. */
void kernel_heap_finish(struct perf_decoder *decoder);
void kernel_heap_free(struct perf_decoder *decoder);

#endif
