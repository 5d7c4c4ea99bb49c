/* Compresses chunks of events on threads of its own, and gives them back in their order. */
#ifndef STREAM_RECORDING_PACKER_H
#define STREAM_RECORDING_PACKER_H

#include "stream/recording/chunk.h"
#include "stream/recording/event_codec.h"

#include <pthread.h>

#define PACKER_MOST_THREADS 4

struct packed_chunk {
    enum chunk_type type;
    uint64_t time;
    struct buffer bytes; /* once it is packed; yet to be sealed */

    uint32_t count;
    uint64_t base_time;
    bool is_hurried; /* its values are to be stored as they are */
    struct buffer columns[COLUMN_COUNT];
    bool is_packed;
};

/* All zero is one without threads, which packs a chunk as it is added. */
struct packer {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t threads[PACKER_MOST_THREADS];
    size_t thread_count;
    bool is_closing;
    /* A ring, with counts of the chunks that have reached each stage. */
    struct packed_chunk chunks[2 * PACKER_MOST_THREADS];
    size_t added, begun, taken;
};

/* With as many of the threads as it can get. */
void packer_start(struct packer *packer, size_t threads);
void packer_free(struct packer *packer);

static inline bool packer_is_full(const struct packer *packer)
{
    return packer->added - packer->taken == MAX(2 * packer->thread_count, 1);
}

/* It must not be full. Takes the encoder's columns, and leaves it others, whose content is stale.
 */
void packer_add(struct packer *packer, ZSTD_CCtx *compressor, struct event_encoder *encoder,
                enum chunk_type type, uint64_t time, bool is_hurried);

/* The oldest, which is borrowed until the next is added. NULL if there is none, or if it is not
 * packed and there is to be no waiting. */
struct packed_chunk *packer_take(struct packer *packer, bool waits);

#endif
