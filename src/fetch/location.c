#include "fetch/location.h"

#include "base/vector.h"
#include "object/dwarf/types.h"

#define UNBOUNDED (UINT64_MAX / 2)

struct location location_of_pieces(struct pool *pool, const struct piece *pieces, size_t count)
{
    return (struct location){.pieces = pool_copy(pool, pieces, count * sizeof *pieces),
                             .count = count};
}

struct location location_of_value(struct pool *pool, const struct ir *value)
{
    return location_of_pieces(pool, &(struct piece){PIECE_VALUE, 64, .ir = value}, 1);
}

struct location location_in_memory(struct pool *pool, const struct ir *address, bool is_trusted)
{
    return location_of_pieces(
        pool, &(struct piece){PIECE_MEMORY, UNBOUNDED, address, .is_trusted = is_trusted}, 1);
}

struct location location_of_bytes(struct pool *pool, const uint8_t *bytes, size_t size)
{
    SCOPED_VECTOR(struct piece) pieces = {0};
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, MIN(sizeof word, size - at));
        VECTOR_PUSH(&pieces, (struct piece){PIECE_VALUE, 64, .ir = ir_constant(pool, word)});
    }
    return location_of_pieces(pool, pieces.items, pieces.count);
}

/* The piece with the value's first bit, or NULL. */
static const struct piece *first_piece(struct location location, uint64_t *within)
{
    *within = location.bit_offset;
    for (size_t i = 0; i < location.count; i++) {
        if (*within < location.pieces[i].bit_size)
            return &location.pieces[i];
        *within -= location.pieces[i].bit_size;
    }
    return NULL;
}

/* May shorten `*bits`, so that one load is enough. */
static const struct ir *read_piece(struct pool *pool, const struct piece *piece, uint64_t within,
                                   unsigned *bits)
{
    if (piece->kind == PIECE_VALUE)
        return ir_with(pool, FETCH_SHIFT_RIGHT, piece->ir, within);
    unsigned shift = within % 8;
    *bits = MIN(*bits, 64 - shift);
    const struct ir *address = ir_with(pool, FETCH_ADD, piece->ir, within / 8);
    const struct ir *word = ir_load(pool, address, (shift + *bits + 7) / 8, piece->is_trusted);
    return ir_with(pool, FETCH_SHIFT_RIGHT, word, shift);
}

const struct ir *location_read(struct pool *pool, struct location location, unsigned bits)
{
    const struct ir *value = ir_constant(pool, 0);
    for (unsigned done = 0, taken; done < bits; done += taken) {
        uint64_t within;
        const struct piece *piece = first_piece(location_advance(location, done), &within);
        if (!piece || piece->kind == PIECE_POINTER)
            return ir_optimized_out();
        taken = (unsigned)MIN(bits - done, piece->bit_size - within);
        const struct ir *part = read_piece(pool, piece, within, &taken);
        if (done + taken < bits)
            part = ir_extend(pool, part, taken, false);
        value = ir_binary(pool, FETCH_OR, value, ir_with(pool, FETCH_SHIFT_LEFT, part, done));
    }
    return location.at_entry ? ir_at_entry(pool, value) : value;
}

const struct ir *location_read_integer(struct pool *pool, struct location location,
                                       const struct type *type)
{
    unsigned bits = (unsigned)MIN(MAX(type->size, 1), sizeof(uint64_t)) * 8;
    return ir_extend(pool, location_read(pool, location, bits), bits, type->is_signed);
}

const struct ir *location_address(struct pool *pool, struct location location, uint64_t size,
                                  bool *is_trusted)
{
    uint64_t within;
    const struct piece *piece = first_piece(location, &within);
    if (!piece || piece->kind != PIECE_MEMORY || within % 8 ||
        size > (piece->bit_size - within) / 8)
        return NULL;
    if (is_trusted)
        *is_trusted = piece->is_trusted;
    const struct ir *base = location.at_entry ? ir_at_entry(pool, piece->ir) : piece->ir;
    return ir_with(pool, FETCH_ADD, base, within / 8);
}

bool location_is_whole(struct location location, uint64_t size)
{
    for (uint64_t done = 0, within; done < size * 8;) {
        const struct piece *piece = first_piece(location_advance(location, done), &within);
        if (!piece || (piece->ir && piece->ir->kind == IR_UNAVAILABLE))
            return false;
        done += piece->bit_size - within;
    }
    return true;
}

struct location location_follow(struct pool *pool, struct location location)
{
    uint64_t within;
    const struct piece *piece = first_piece(location, &within);
    if (!piece || piece->kind != PIECE_POINTER || within)
        return location_in_memory(pool, location_read(pool, location, 64), false);
    struct location target = *piece->target;
    target.at_entry = location.at_entry;
    return target;
}

struct location location_provided(struct pool *pool, struct location location, uint64_t size,
                                  const struct ir *condition, const struct ir *otherwise)
{
    enum {
        LARGEST_IN_PIECES = 256
    };
    const struct ir *address = location_address(pool, location, size, NULL);
    if (address)
        return location_in_memory(pool, ir_select(pool, condition, address, otherwise), false);
    /* Whole words where they can be had, since what is known of one may be a single byte. */
    struct piece pieces[LARGEST_IN_PIECES];
    size_t count = 0;
    for (uint64_t at = 0; at < MIN(size, LARGEST_IN_PIECES) * 8; at += pieces[count++].bit_size) {
        unsigned bits = 64;
        while (bits > 8 &&
               (at % bits || !location_is_whole(location_advance(location, at), bits / 8)))
            bits /= 2;
        const struct ir *value = location_read(pool, location_advance(location, at), bits);
        pieces[count] =
            (struct piece){PIECE_VALUE, bits, .ir = ir_select(pool, condition, value, otherwise)};
    }
    return location_of_pieces(pool, pieces, count);
}
