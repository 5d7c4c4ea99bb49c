/* A growable run of bytes, for building encodings and text. All zero is an empty one. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include "base/vector.h"

#define VARINT_MAX_SIZE 10

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

/* Room for `extra` bytes at the end; the caller adds what it wrote to `size`. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    buffer->data = vector_with_room(buffer->data, &buffer->capacity, buffer->size + extra, 1);
    return buffer->data + buffer->size;
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

static inline void buffer_byte(struct buffer *buffer, uint8_t value)
{
    *buffer_reserve(buffer, 1) = value;
    buffer->size++;
}

/* Unsigned LEB128. Returns the end of what it wrote. */
static inline uint8_t *varint_write(uint8_t *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    return to;
}

/* The same, with no loop for the seven bytes that most addresses take. It may write one more. */
static inline uint8_t *varint_write_address(uint8_t *to, uint64_t value)
{
    if ((value >> 42) - 1 >= 0x7f)
        return varint_write(to, value);
    uint64_t bytes = (value & 0x000000000fffffff) | (value >> 28) << 32;
    bytes = (bytes & 0x00003fff00003fff) | (bytes & 0x0fffc0000fffc000) << 2;
    bytes += (bytes & 0x3f803f803f803f80) + 0x0000808080808080;
    memcpy(to, &bytes, sizeof bytes);
    return to + 7;
}

static inline void buffer_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t *start = buffer_reserve(buffer, VARINT_MAX_SIZE);
    buffer->size += (size_t)(varint_write(start, value) - start);
}

static inline uint64_t zigzag_encode(int64_t value)
{
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline void buffer_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The contents with a NUL after them. Borrowed until the next change. */
static inline char *buffer_string(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = 0;
    return (char *)buffer->data;
}

/* Appends a whole file; false, with errno set, on failure. Works on /proc and on pipes. */
bool buffer_read_file(struct buffer *buffer, const char *path);
bool buffer_read_fd(struct buffer *buffer, int fd);

static inline void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

#define SCOPED_BUFFER SCOPED(buffer_free) struct buffer

#endif
