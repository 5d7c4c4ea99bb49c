/* zlib's compression, into a buffer. */
#ifndef OUTPUT_DEFLATER_H
#define OUTPUT_DEFLATER_H

#include "base/buffer.h"

#define ZLIB_CONST
#include <zlib.h>

enum deflate_wrapper {
    DEFLATE_ZLIB,
    DEFLATE_GZIP
};

struct deflater {
    z_stream stream;
};

void deflater_start(struct deflater *deflater, enum deflate_wrapper wrapper);
void deflater_add(struct deflater *deflater, const void *data, size_t size, struct buffer *out);

/* Appends the rest, and frees what the deflater holds. */
void deflater_finish(struct deflater *deflater, struct buffer *out);

#endif
