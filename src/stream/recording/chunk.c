/* For one parameter that zstd calls experimental; a library that refuses it is only slower. */
#define ZSTD_STATIC_LINKING_ONLY
#include "stream/recording/chunk.h"

#include <zlib.h>

#define SIZE_FIELD 4

uint32_t chunk_checksum(const void *data, size_t size)
{
    return (uint32_t)crc32_z(0, data, size);
}

static uint8_t *put_number(uint8_t *to, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *to++ = (uint8_t)(number >> 8 * i);
    return to;
}

void chunk_begin(struct buffer *chunk)
{
    chunk->size = 0;
    buffer_append(chunk, (uint8_t[CHUNK_HEADER_SIZE]){0}, CHUNK_HEADER_SIZE);
}

void chunk_seal(struct buffer *chunk, enum chunk_type type, uint64_t time)
{
    size_t size = chunk->size - CHUNK_HEADER_SIZE;
    uint8_t *to = put_number(chunk->data, type, 1);
    to = put_number(to, type == CHUNK_CHECKPOINT ? 0 : CHUNK_REQUIRED, 3);
    to = put_number(to, size, 4);
    to = put_number(to, time, 8);
    to = put_number(to, chunk_checksum(chunk->data + CHUNK_HEADER_SIZE, size), 4);
    put_number(to, chunk_checksum(chunk->data, (size_t)(to - chunk->data)), 4);
}

bool chunk_header_decode(const uint8_t bytes[CHUNK_HEADER_SIZE], struct chunk_header *out)
{
    struct cursor cursor = cursor_over(bytes, CHUNK_HEADER_SIZE);
    out->type = cursor_u8(&cursor);
    out->flags = (uint8_t)cursor_number(&cursor, 3);
    out->size = cursor_u32(&cursor);
    out->time = cursor_u64(&cursor);
    out->checksum = cursor_u32(&cursor);
    uint32_t expected = chunk_checksum(bytes, (size_t)(cursor.at - bytes));
    return cursor_u32(&cursor) == expected && out->size <= CHUNK_MOST_BYTES;
}

/* In noise, matches save next to nothing over entropy coding, and take most of the time. */
static void tune(ZSTD_CCtx *compressor, enum block_content kind)
{
    ZSTD_CCtx_reset(compressor, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, 1);
    if (kind != BLOCK_NOISY ||
        ZSTD_isError(ZSTD_CCtx_setParameter(compressor, ZSTD_c_literalCompressionMode, 1)))
        return;
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_targetLength, ZSTD_TARGETLENGTH_MAX);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, ZSTD_MINMATCH_MAX);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, ZSTD_HASHLOG_MIN);
}

void block_append(struct buffer *chunk, ZSTD_CCtx *compressor, const struct buffer *content,
                  enum block_content kind)
{
    uint8_t *sizes = buffer_reserve(chunk, 2 * SIZE_FIELD + content->size);
    uint8_t *stored = sizes + 2 * SIZE_FIELD;
    tune(compressor, kind);
    size_t size = kind == BLOCK_HURRIED ? content->size
                                        : ZSTD_compress2(compressor, stored, content->size,
                                                         content->data, content->size);
    if (ZSTD_isError(size) || size >= content->size) {
        size = content->size;
        if (size)
            memcpy(stored, content->data, size);
    }
    for (; kind == BLOCK_CATALOG && size * CATALOG_MOST_EXPANSION < content->size; size++)
        stored[size] = 0;
    put_number(put_number(sizes, content->size, SIZE_FIELD), size, SIZE_FIELD);
    chunk->size += 2 * SIZE_FIELD + size;
}

struct cursor block_read(struct cursor *body, ZSTD_DCtx *expander, size_t most_bytes,
                         struct buffer *space)
{
    size_t size = cursor_number(body, SIZE_FIELD);
    struct cursor stored = cursor_part(body, cursor_number(body, SIZE_FIELD));
    if (stored.failed || cursor_left(&stored) == size)
        return stored;

    space->size = 0;
    size_t frame_size = ZSTD_findFrameCompressedSize(stored.at, cursor_left(&stored));
    if (size > most_bytes || ZSTD_isError(frame_size) ||
        ZSTD_decompressDCtx(expander, buffer_reserve(space, size), size, stored.at, frame_size) !=
            size) {
        cursor_fail(body);
        return *body;
    }
    return cursor_over(space->data, size);
}
