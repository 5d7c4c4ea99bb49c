/*
 * The pieces of memory that a system call's arguments point to. The same code copies them in the
 * target and, for a stopped thread, in the tracer.
 */
#ifndef RUNTIME_CALL_PIECES_H
#define RUNTIME_CALL_PIECES_H

#include <stdbool.h>
#include <stdint.h>

#define CALL_ARGUMENTS 6
#define MOST_PIECE_ORDERS 7

/* Where pieces are cut. The first is the kernel's own limit for a path. */
#define PIECE_TEXT_LIMIT 4096
#define PIECE_BUFFER_LIMIT 16384 /* the most that a run can ask for */
#define PIECE_ELEMENT_LIMIT 32
#define PIECE_ADDRESS_LIMIT 128
#define PIECE_CONTROL_LIMIT 1280 /* holds the 253 descriptors that a message can pass */
/* No call has more than a buffer and a text, or four texts. */
#define MOST_PIECES_SIZE (PIECE_BUFFER_LIMIT + 2 * PIECE_TEXT_LIMIT)

/* "The count" is the next argument and, after the call, at most its result. */
enum piece_kind {
    PIECE_NONE,
    PIECE_TEXT,
    PIECE_TEXTS,        /* of a list that ends with NULL, each with its NUL */
    PIECE_FIXED,        /* twice `size` bytes */
    PIECE_BUFFER,       /* the count of bytes, up to the run's limit */
    PIECE_WHOLE,        /* the same, up to that of texts */
    PIECE_RESULT_BYTES, /* as many as the result says, up to the same */
    PIECE_ELEMENTS,     /* as many of `size` bytes as the next argument says */
    PIECE_RESULTS,      /* the count of such elements */
    PIECE_MEASURED,     /* the next argument points to its size */
    PIECE_SCATTERED,    /* the bytes of an array of struct iovec, joined as in a buffer */
    PIECE_MESSAGE,      /* the same of a struct msghdr, and a piece each for its name and control */
    PIECE_SET,          /* of select's descriptors */
    PIECE_FUTEX_TIME,   /* a timespec, for those operations that have one */
    PIECE_FILE_LOCK,    /* a struct flock, for those commands of fcntl that have one */
    PIECE_PIDFD,        /* where clone has put one. Argument 0 is a struct clone_args instead */
};

struct piece_order {
    uint8_t kind : 4;
    uint8_t argument : 3;
    bool is_at_exit : 1; /* and only if the call succeeds */
    uint8_t size;
};

/* A piece's slot is its argument's index, or one of these. */
enum piece_slot {
    SLOT_MESSAGE_NAME = CALL_ARGUMENTS,
    SLOT_MESSAGE_CONTROL,
    SLOT_PIDFD,
    SLOT_STACK, /* only from the tracer */
    PIECE_SLOTS,
};

enum piece_flag {
    PIECE_IS_CUT = 1 << 0,
    PIECE_FAULTED = 1 << 1,
};

/* `size` bytes follow. A null pointer has no piece. */
struct piece_header {
    uint16_t size;
    uint8_t slot;
    uint8_t flags;
} __attribute__((packed));

struct piece_source {
    /*
     * Returns how many of the bytes it could read. It may write a word more than that, and may stop
     * anywhere after the NUL of a text.
     */
    uint32_t (*read)(void *data, uint64_t from, uint8_t *to, uint32_t size, bool is_text);
    void *data;
    const uint64_t *arguments;
    const int64_t *result; /* NULL before the call */
    uint32_t buffer_limit;
};

/* Whether the fourth argument of futex is a timespec, given the second. */
bool futex_has_time(uint64_t operation);

/* Whether the third argument of fcntl is a struct flock, given the second. */
bool fcntl_has_lock(uint32_t command);

/* Appends the pieces that are due now, in at most MOST_PIECES_SIZE bytes. Returns their end. */
uint8_t *pieces_take(const struct piece_source *source, const struct piece_order *orders,
                     uint8_t *to);

#endif
