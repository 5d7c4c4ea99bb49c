/* The heap events in records. These are the reader's operations of an inner source. */
#ifndef SOURCE_HEAP_RECORDS_H
#define SOURCE_HEAP_RECORDS_H

#include "engine/program/inner_source.h"

bool heap_interpret(struct inner_source *source, struct interpreter *interpreter,
                    const struct lane *lane, uint32_t word, struct cursor data);

/* It stops at a record that wraps round the ring's end. */
void heap_consume(struct inner_source *source, struct ring *ring, struct interpreter *interpreter,
                  const struct ring_stretch *stretch);

void heap_end_image(struct inner_source *source, const struct image *image);

#endif
