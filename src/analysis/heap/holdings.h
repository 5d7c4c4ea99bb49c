/*
 * The accounting of descriptors and mappings. A holding is what one call gave: a range of addresses
 * that later calls may cut into pieces, or a descriptor, which is a range of one.
 */
#ifndef ANALYSIS_HEAP_HOLDINGS_H
#define ANALYSIS_HEAP_HOLDINGS_H

#include "analysis/heap/ledger.h"

/* For any action but those that are news of a process. */
void holdings_apply(struct heap *heap, const struct event *event, const struct allocation *call);

/* What the process still holds stays with its sites, as never given back. */
void holdings_abandon(struct heap *heap, struct process *process);

/* Fills in what only holdings have. */
void holdings_describe_row(const struct heap *heap, size_t index, struct heap_row *row);

/* After every process's have been abandoned. */
void holdings_free(struct heap *heap);

#endif
