/* The heap events in records. */
#ifndef ENGINE_READER_HEAP_H
#define ENGINE_READER_HEAP_H

#include "engine/reader/ring.h"

/* A record of the kind RECORD_SOURCE, at the sink's time. False if it makes no sense. */
bool interpret_heap_record(struct interpreter *interpreter, const struct lane *lane, uint32_t word,
                           const uint8_t *bytes, size_t size);

/* As ring_consume, for as many such records as come next and do not wrap round the ring's end. */
void consume_heap_records(struct ring *ring, struct interpreter *interpreter,
                          const struct tick_clock *clock, uint64_t now, uint64_t until,
                          size_t most_events);

/* The last thread of an image has ended. */
void interpret_end_of_heap(struct interpreter *interpreter, const struct image *image);

#endif
