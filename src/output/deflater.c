#include "output/deflater.h"

enum {
    /* Higher levels take several times as long to save a few percent. */
    LEVEL = 3,
    MEMORY_LEVEL = 8,
    GZIP_WINDOW_FLAG = 16,
    ROOM = 64 * 1024,
};

void deflater_start(struct deflater *deflater, enum deflate_wrapper wrapper)
{
    *deflater = (struct deflater){0};
    int window = MAX_WBITS + (wrapper == DEFLATE_GZIP ? GZIP_WINDOW_FLAG : 0);
    /* It fails only when out of memory, as any allocation may. */
    if (deflateInit2(&deflater->stream, LEVEL, Z_DEFLATED, window, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
}

static void drain(z_stream *stream, int flush, struct buffer *out)
{
    do {
        stream->next_out = buffer_reserve(out, ROOM);
        stream->avail_out = ROOM;
        deflate(stream, flush);
        out->size += ROOM - stream->avail_out;
    } while (!stream->avail_out);
}

void deflater_add(struct deflater *deflater, const void *data, size_t size, struct buffer *out)
{
    for (size_t done = 0; done < size; done += ROOM) {
        deflater->stream.next_in = (const uint8_t *)data + done;
        deflater->stream.avail_in = (unsigned)MIN(size - done, ROOM);
        drain(&deflater->stream, Z_NO_FLUSH, out);
    }
}

void deflater_finish(struct deflater *deflater, struct buffer *out)
{
    drain(&deflater->stream, Z_FINISH, out);
    deflateEnd(&deflater->stream);
}
