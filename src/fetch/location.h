/* Where the bits of a value are: in memory, in registers, computed, or some of each. */
#ifndef FETCH_LOCATION_H
#define FETCH_LOCATION_H

#include "fetch/ir.h"

struct type;

enum piece_kind {
    PIECE_VALUE,   /* `ir` is the bits themselves, at most 64 */
    PIECE_MEMORY,  /* `ir` is their address */
    PIECE_POINTER, /* a pointer that has no bits, though what it points to is at `target` */
};

struct piece {
    enum piece_kind kind;
    uint64_t bit_size;
    const struct ir *ir;
    const struct location *target;
    bool is_trusted;
};

/* All zero is a value that is optimized out. */
struct location {
    const struct piece *pieces;
    size_t count;
    uint64_t bit_offset; /* where among the pieces the value starts */
    bool at_entry;       /* it describes the function's entry, and is read later */
};

struct location location_of_pieces(struct pool *pool, const struct piece *pieces, size_t count);
struct location location_of_value(struct pool *pool, const struct ir *value);
struct location location_in_memory(struct pool *pool, const struct ir *address, bool is_trusted);
struct location location_of_bytes(struct pool *pool, const uint8_t *bytes, size_t size);

static inline struct location location_advance(struct location location, uint64_t bits)
{
    location.bit_offset += bits;
    return location;
}

/* Its first `bits` bits, at most 64. Those above them are unspecified. */
const struct ir *location_read(struct pool *pool, struct location location, unsigned bits);
/* As much of it as the type has, extended as the type says. */
const struct ir *location_read_integer(struct pool *pool, struct location location,
                                       const struct type *type);
/* NULL unless its first `size` bytes lie together in memory. `is_trusted` may be NULL. */
const struct ir *location_address(struct pool *pool, struct location location, uint64_t size,
                                  bool *is_trusted);
/* Whether there is something to say of each of its first `size` bytes. */
bool location_is_whole(struct location location, uint64_t size);
/* The same `size` bytes while a condition holds; else each reads as `otherwise`. */
struct location location_provided(struct pool *pool, struct location location, uint64_t size,
                                  const struct ir *condition, const struct ir *otherwise);
/* Where the pointer that is here points. */
struct location location_follow(struct pool *pool, struct location location);

#endif
