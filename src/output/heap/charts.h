/* The pictures at the end of the heap report. */
#ifndef OUTPUT_HEAP_CHARTS_H
#define OUTPUT_HEAP_CHARTS_H

#include "analysis/heap/heap.h"
#include "output/printer.h"

void print_heap_sizes(struct printer *printer, const struct heap *heap);
void print_heap_timeline(struct printer *printer, const struct heap *heap, uint64_t origin_ns);

#endif
