#include "runtime/call_pieces.h"

#include <linux/fcntl.h>
#include <linux/futex.h>
#include <linux/sched.h>

/* As struct iovec and struct msghdr, with a word to spare for the reading. */
struct span_of_bytes {
    uint64_t start, size, spare;
};

struct message {
    uint64_t name;
    uint32_t name_size, padding;
    uint64_t spans, span_count, control, control_size, spare;
};

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static struct piece_header *begin_piece(uint8_t *to, unsigned slot)
{
    struct piece_header *piece = (struct piece_header *)to;
    *piece = (struct piece_header){.slot = (uint8_t)slot};
    return piece;
}

static uint8_t *end_of(struct piece_header *piece)
{
    return (uint8_t *)(piece + 1) + piece->size;
}

static bool read_whole(const struct piece_source *source, uint64_t from, void *to, uint32_t size)
{
    return source->read(source->data, from, to, size, false) == size;
}

/* False if the piece can take no more after these. */
static bool add_bytes(const struct piece_source *source, struct piece_header *piece, uint64_t from,
                      uint64_t size, uint32_t limit)
{
    uint32_t wanted = (uint32_t)least(size, limit - piece->size);
    uint32_t got = source->read(source->data, from, end_of(piece), wanted, false);
    piece->size += got;
    piece->flags |= (got < wanted ? PIECE_FAULTED : 0) | (wanted < size ? PIECE_IS_CUT : 0);
    return !piece->flags;
}

/* With its NUL. False if the piece can take no more after it. */
static bool add_text(const struct piece_source *source, struct piece_header *piece, uint64_t from)
{
    const uint8_t *text = end_of(piece);
    uint32_t room = PIECE_TEXT_LIMIT - piece->size, length = 0;
    uint32_t got = source->read(source->data, from, end_of(piece), room, true);
    while (length < got && text[length])
        length++;
    piece->size += length + (length < got);
    if (length == got)
        piece->flags |= got == room ? PIECE_IS_CUT : PIECE_FAULTED;
    return !piece->flags;
}

static void add_texts(const struct piece_source *source, struct piece_header *piece, uint64_t list)
{
    uint64_t next[2];
    for (;; list += sizeof *next) {
        if (!read_whole(source, list, next, sizeof *next))
            piece->flags |= PIECE_FAULTED;
        if (piece->flags || !next[0] || !add_text(source, piece, next[0]))
            return;
    }
}

static void add_scattered(const struct piece_source *source, struct piece_header *piece,
                          uint64_t spans, uint64_t count)
{
    enum {
        MOST_SPANS = 1024, /* that the kernel takes */
        SPAN_SIZE = 16
    };
    uint64_t left = source->result ? (uint64_t)*source->result : UINT64_MAX;
    for (uint64_t i = 0; i < least(count, MOST_SPANS) && left && !piece->flags; i++) {
        struct span_of_bytes span;
        if (!read_whole(source, spans + i * SPAN_SIZE, &span, SPAN_SIZE)) {
            piece->flags |= PIECE_FAULTED;
            return;
        }
        add_bytes(source, piece, span.start, least(span.size, left), source->buffer_limit);
        left -= least(span.size, left);
    }
}

static uint8_t *take_bytes(const struct piece_source *source, uint8_t *to, unsigned slot,
                           uint64_t from, uint64_t size, uint32_t limit)
{
    if (!from)
        return to;
    struct piece_header *piece = begin_piece(to, slot);
    add_bytes(source, piece, from, size, limit);
    return end_of(piece);
}

static uint8_t *take_message(const struct piece_source *source, struct piece_header *piece,
                             uint64_t from)
{
    struct message message;
    if (!read_whole(source, from, &message, sizeof message - sizeof message.spare)) {
        piece->flags |= PIECE_FAULTED;
        return end_of(piece);
    }
    add_scattered(source, piece, message.spans, message.span_count);
    uint8_t *to = take_bytes(source, end_of(piece), SLOT_MESSAGE_NAME, message.name,
                             message.name_size, PIECE_ADDRESS_LIMIT);
    return take_bytes(source, to, SLOT_MESSAGE_CONTROL, message.control, message.control_size,
                      PIECE_CONTROL_LIMIT);
}

static uint8_t *take_pidfd(const struct piece_source *source, unsigned argument, uint8_t *to)
{
    struct {
        uint64_t flags, place, spare;
    } call = {source->arguments[0], source->arguments[argument], 0};
    if (!argument && !read_whole(source, call.place, &call, sizeof call - sizeof call.spare))
        return to;
    return take_bytes(source, to, SLOT_PIDFD, call.flags & CLONE_PIDFD ? call.place : 0,
                      sizeof(int), sizeof(int));
}

bool futex_has_time(uint64_t operation)
{
    const unsigned timed = 1 << FUTEX_WAIT | 1 << FUTEX_LOCK_PI | 1 << FUTEX_WAIT_BITSET |
                           1 << FUTEX_WAIT_REQUEUE_PI | 1 << FUTEX_LOCK_PI2;
    unsigned command = (unsigned)operation & FUTEX_CMD_MASK;
    return command <= FUTEX_LOCK_PI2 && timed >> command & 1;
}

bool fcntl_has_lock(uint32_t command)
{
    return (command >= F_GETLK && command <= F_SETLKW) ||
           (command >= F_OFD_GETLK && command <= F_OFD_SETLKW);
}

static uint8_t *take_piece(const struct piece_source *source, struct piece_order order, uint8_t *to)
{
    const uint64_t *arguments = source->arguments;
    const uint64_t from = arguments[order.argument];
    const uint64_t next = arguments[(order.argument + 1) % CALL_ARGUMENTS];
    const uint64_t count = source->result ? least(next, (uint64_t)*source->result) : next;
    uint64_t size = order.size * 2ULL, measure[2] = {0};
    uint32_t limit = PIECE_TEXT_LIMIT;
    if (!from || (order.kind == PIECE_FUTEX_TIME && !futex_has_time(arguments[1])) ||
        (order.kind == PIECE_FILE_LOCK && !fcntl_has_lock((uint32_t)arguments[1])))
        return to;
    if (order.kind == PIECE_PIDFD)
        return take_pidfd(source, order.argument, to);
    struct piece_header *piece = begin_piece(to, order.argument);
    switch (order.kind) {
    case PIECE_TEXT:
        add_text(source, piece, from);
        return end_of(piece);
    case PIECE_TEXTS:
        add_texts(source, piece, from);
        return end_of(piece);
    case PIECE_SCATTERED:
        add_scattered(source, piece, from, (uint32_t)next);
        return end_of(piece);
    case PIECE_MESSAGE:
        return take_message(source, piece, from);
    case PIECE_BUFFER:
        size = count;
        limit = source->buffer_limit;
        break;
    case PIECE_WHOLE:
        size = count;
        break;
    case PIECE_RESULT_BYTES:
        size = source->result ? (uint64_t)*source->result : 0;
        break;
    case PIECE_ELEMENTS:
    case PIECE_RESULTS:
        size = (uint64_t)(uint32_t)(order.kind == PIECE_RESULTS ? count : next) * order.size;
        limit = PIECE_ELEMENT_LIMIT * order.size;
        break;
    case PIECE_MEASURED:
        size = read_whole(source, next, measure, sizeof(uint32_t)) ? (uint32_t)measure[0] : 0;
        limit = PIECE_ADDRESS_LIMIT;
        break;
    case PIECE_SET:
        size = ((uint32_t)arguments[0] + 7ULL) / 8;
        limit = PIECE_ADDRESS_LIMIT;
        break;
    default:
        break;
    }
    add_bytes(source, piece, from, size, limit);
    return end_of(piece);
}

uint8_t *pieces_take(const struct piece_source *source, const struct piece_order *orders,
                     uint8_t *to)
{
    if (source->result && *source->result < 0)
        return to;
    for (unsigned i = 0; i < MOST_PIECE_ORDERS && orders[i].kind; i++)
        if (orders[i].is_at_exit == (source->result != 0))
            to = take_piece(source, orders[i], to);
    return to;
}
