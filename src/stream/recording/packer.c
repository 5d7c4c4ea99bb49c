#include "stream/recording/packer.h"

#include "base/thread.h"

static struct packed_chunk *chunk_at(struct packer *packer, size_t number)
{
    return &packer->chunks[number % MAX(2 * packer->thread_count, 1)];
}

static void pack(struct packed_chunk *chunk, ZSTD_CCtx *compressor)
{
    chunk_begin(&chunk->bytes);
    buffer_varint(&chunk->bytes, chunk->count);
    buffer_varint(&chunk->bytes, chunk->base_time);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        block_append(&chunk->bytes, compressor, &chunk->columns[i],
                     i == COLUMN_TIMES                         ? BLOCK_NOISY
                     : i == COLUMN_VALUES && chunk->is_hurried ? BLOCK_HURRIED
                                                               : BLOCK_PATTERNED);
}

static void *pack_in_turn(void *data)
{
    struct packer *packer = data;
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    if (!compressor)
        abort(); /* as for any other allocation */
    pthread_mutex_lock(&packer->lock);
    while (!packer->is_closing) {
        if (packer->begun == packer->added) {
            pthread_cond_wait(&packer->changed, &packer->lock);
            continue;
        }
        struct packed_chunk *chunk = chunk_at(packer, packer->begun++);
        pthread_mutex_unlock(&packer->lock);
        pack(chunk, compressor);
        pthread_mutex_lock(&packer->lock);
        chunk->is_packed = true;
        pthread_cond_broadcast(&packer->changed);
    }
    pthread_mutex_unlock(&packer->lock);
    ZSTD_freeCCtx(compressor);
    return NULL;
}

void packer_start(struct packer *packer, size_t threads)
{
    for (size_t i = 0; i < MIN(threads, PACKER_MOST_THREADS); i++) {
        struct sonde_error *error =
            thread_start(&packer->threads[packer->thread_count], pack_in_turn, packer);
        packer->thread_count += !error;
        sonde_error_free(error);
    }
}

void packer_free(struct packer *packer)
{
    pthread_mutex_lock(&packer->lock);
    packer->is_closing = true;
    pthread_cond_broadcast(&packer->changed);
    pthread_mutex_unlock(&packer->lock);
    for (size_t i = 0; i < packer->thread_count; i++)
        pthread_join(packer->threads[i], NULL);
    for (size_t i = 0; i < COUNT_OF(packer->chunks); i++) {
        buffer_free(&packer->chunks[i].bytes);
        for (size_t column = 0; column < COLUMN_COUNT; column++)
            buffer_free(&packer->chunks[i].columns[column]);
    }
}

void packer_add(struct packer *packer, ZSTD_CCtx *compressor, struct event_encoder *encoder,
                enum chunk_type type, uint64_t time, bool is_hurried)
{
    struct packed_chunk *chunk = chunk_at(packer, packer->added);
    chunk->type = type;
    chunk->time = time;
    chunk->count = encoder->count;
    chunk->base_time = encoder->base_time;
    chunk->is_hurried = is_hurried;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        struct buffer spare = chunk->columns[i];
        chunk->columns[i] = encoder->columns[i];
        encoder->columns[i] = spare;
    }
    chunk->is_packed = !packer->thread_count;
    if (chunk->is_packed)
        pack(chunk, compressor);
    pthread_mutex_lock(&packer->lock);
    packer->added++;
    pthread_cond_broadcast(&packer->changed);
    pthread_mutex_unlock(&packer->lock);
}

struct packed_chunk *packer_take(struct packer *packer, bool waits)
{
    if (packer->taken == packer->added)
        return NULL;
    struct packed_chunk *chunk = chunk_at(packer, packer->taken);
    pthread_mutex_lock(&packer->lock);
    while (waits && !chunk->is_packed)
        pthread_cond_wait(&packer->changed, &packer->lock);
    bool is_packed = chunk->is_packed;
    pthread_mutex_unlock(&packer->lock);
    packer->taken += is_packed;
    return is_packed ? chunk : NULL;
}
