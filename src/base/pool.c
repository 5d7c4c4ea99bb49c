#include "base/pool.h"

#include <string.h>

enum {
    CHUNK_SIZE = 16384
};

struct pool_chunk {
    struct pool_chunk *next;
    max_align_t data[];
};

static void *take(struct pool *pool, size_t size, size_t alignment)
{
    size_t gap = -(uintptr_t)pool->at & (alignment - 1);
    if (!pool->at || size + gap > pool->left) {
        pool->left = MAX(size, CHUNK_SIZE);
        struct pool_chunk *chunk = memory_zeroed(1, sizeof *chunk + pool->left);
        chunk->next = pool->chunks;
        pool->chunks = chunk;
        pool->at = (char *)chunk->data;
        gap = 0;
    }
    char *start = pool->at + gap;
    pool->at = start + size;
    pool->left -= size + gap;
    return start;
}

void *pool_allocate(struct pool *pool, size_t size)
{
    return take(pool, size, _Alignof(max_align_t));
}

char *pool_text(struct pool *pool, const char *text, size_t length)
{
    return memcpy(take(pool, length + 1, 1), text, length);
}

void *pool_copy(struct pool *pool, const void *data, size_t size)
{
    void *copy = pool_allocate(pool, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *pool_format(struct pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    return pool_text(pool, text, strlen(text));
}

void pool_free(struct pool *pool)
{
    while (pool->chunks) {
        struct pool_chunk *next = pool->chunks->next;
        free(pool->chunks);
        pool->chunks = next;
    }
    *pool = (struct pool){0};
}
