/* Records from several rings, waiting to be taken in time order. All zero is an empty queue. */
#ifndef SOURCE_KERNEL_DECODE_QUEUE_H
#define SOURCE_KERNEL_DECODE_QUEUE_H

#include "source/kernel/decode/channel.h"
#include "source/kernel/decode/record.h"

struct queued_record {
    struct channel *channel; /* NULL for a record of the function graph tracer */
    size_t size;
    uint8_t bytes[];
};

struct queue_entry {
    uint64_t time;
    uint64_t arrival; /* orders records of one time */
    struct queued_record *record;
};

struct record_queue {
    VECTOR(struct queue_entry) heap;
    uint64_t arrivals;
    size_t bytes;
};

/* Copies a record that `parsed` describes, without the unused room in its copy of the stack. */
void queue_add(struct record_queue *queue, struct channel *channel, struct cursor bytes,
               const struct perf_record *parsed);

/* The earliest, which the caller frees; NULL if there is none up to `limit`. */
struct queued_record *queue_take(struct record_queue *queue, uint64_t limit);

void queue_free(struct record_queue *queue);

#endif
