/*
 * The one way to read foreign bytes. A read past the end gives zero and sets `failed`, which
 * stays set, so a parser may check once after several reads. Numbers are little-endian.
 */
#ifndef BASE_CURSOR_H
#define BASE_CURSOR_H

#include "base/memory.h"

#include <string.h>

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    return (struct cursor){data, size ? (const uint8_t *)data + size : data, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->at = cursor->end;
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (UNLIKELY(size > cursor_left(cursor))) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *start = cursor->at;
    if (size)
        cursor->at += size;
    return start;
}

/* A cursor over the next `size` bytes. */
static inline struct cursor cursor_part(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    return cursor->failed ? *cursor : cursor_over(start, size);
}

/* An unsigned number of up to eight bytes. */
static inline uint64_t cursor_number(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    if (UNLIKELY(size > cursor_left(cursor))) {
        cursor_fail(cursor);
    } else if (size) {
        memcpy(&value, cursor->at, MIN(size, sizeof value));
        cursor->at += size;
    }
    return value;
}

#define cursor_u8(cursor) ((uint8_t)cursor_number(cursor, 1))
#define cursor_u16(cursor) ((uint16_t)cursor_number(cursor, 2))
#define cursor_u32(cursor) ((uint32_t)cursor_number(cursor, 4))
#define cursor_u64(cursor) cursor_number(cursor, 8)

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift < 57)
            value |= UINT64_MAX << (shift + 7);
        return value;
    }
    cursor_fail(cursor);
    return 0;
}

#define cursor_varint(cursor) cursor_leb128(cursor, false)
#define cursor_sleb128(cursor) ((int64_t)cursor_leb128(cursor, true))

static inline int64_t zigzag_decode(uint64_t value)
{
    return (int64_t)((value >> 1) ^ -(value & 1));
}

/* A NUL-ended string, or "" if there is no NUL. */
static inline const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *nul = cursor_left(cursor) ? memchr(cursor->at, 0, cursor_left(cursor)) : NULL;
    if (!nul) {
        cursor_fail(cursor);
        return "";
    }
    const char *text = (const char *)cursor->at;
    cursor->at = nul + 1;
    return text;
}

#endif
