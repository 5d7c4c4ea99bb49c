/* The framing of a recording: its header, its chunks and their blocks. See docs/format.md. */
#ifndef STREAM_RECORDING_CHUNK_H
#define STREAM_RECORDING_CHUNK_H

#include "base/buffer.h"
#include "base/cursor.h"

#include <zstd.h>

#define RECORDING_MAGIC "\x89SONDE\r\n"
#define RECORDING_MAGIC_SIZE 8
#define RECORDING_VERSION 1
#define RECORDING_HEADER_SIZE (RECORDING_MAGIC_SIZE + 4)

#define CHUNK_HEADER_SIZE 24
/* A reader refuses more, in a chunk's body or in a block once expanded. */
#define CHUNK_MOST_BYTES (16U << 20)
/* A writer starts another chunk once one holds this much. */
#define CHUNK_USUAL_BYTES (1U << 20)
/* What a catalog holds stays in memory, so a small file may not hold a vast one. */
#define CATALOG_MOST_EXPANSION 64

enum chunk_type {
    CHUNK_CATALOG = 1,
    CHUNK_EVENTS,
    CHUNK_TALLY,
    CHUNK_END,
    CHUNK_CHECKPOINT,
};

/* A reader that does not know the chunk's type must stop, rather than step over it. */
#define CHUNK_REQUIRED 1

struct chunk_header {
    uint8_t type;
    uint8_t flags;
    uint32_t size; /* of the body */
    uint64_t time; /* nothing in this chunk or before it is later */
    uint32_t checksum;
};

uint32_t chunk_checksum(const void *data, size_t size);

/* Empties `chunk`, leaving room for the header that chunk_seal writes once the body follows. */
void chunk_begin(struct buffer *chunk);
void chunk_seal(struct buffer *chunk, enum chunk_type type, uint64_t time);

/* False if the bytes are damaged. */
bool chunk_header_decode(const uint8_t bytes[CHUNK_HEADER_SIZE], struct chunk_header *out);

enum block_content {
    BLOCK_PATTERNED, /* repeats at length, as a program's calls do */
    BLOCK_NOISY,     /* has common bytes but few repeats, as times do */
    BLOCK_CATALOG,
    BLOCK_HURRIED, /* is stored as it is, for want of time */
};

void block_append(struct buffer *chunk, ZSTD_CCtx *compressor, const struct buffer *content,
                  enum block_content kind);

/* The next block's content, which may be in `space`. On damage both cursors fail. */
struct cursor block_read(struct cursor *body, ZSTD_DCtx *expander, size_t most_bytes,
                         struct buffer *space);

#endif
