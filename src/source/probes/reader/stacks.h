/* The stacks and the heap events in records. */
#ifndef SOURCE_PROBES_READER_STACKS_H
#define SOURCE_PROBES_READER_STACKS_H

#include "source/probes/lane.h"

struct interpreter;

/*
 * Takes a stack note, with its size, off the end of the data, and gives the catalog's stack. One
 * that makes no sense fails the cursor.
 */
uint32_t interpret_last_stack(struct interpreter *interpreter, const struct lane *lane,
                              struct cursor *data);

/* A record of the kind RECORD_SOURCE. False if it makes no sense. */
bool interpret_heap_record(struct interpreter *interpreter, const struct lane *lane, uint32_t word,
                           const uint8_t *bytes, size_t size);

/* The last thread of an image has ended. */
void interpret_end_of_heap(struct interpreter *interpreter, const struct image *image);

#endif
