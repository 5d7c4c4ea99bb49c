/* The system calls of this CPU by number, as prototypes.h describes them, and one that was made. */
#ifndef SOURCE_SYSTEM_CALLS_CALLS_H
#define SOURCE_SYSTEM_CALLS_CALLS_H

#include "base/cursor.h"
#include "runtime/system_calls.h"
#include "source/system_calls/forms.h"

/* What a call does to its process's descriptors, or to its thread. */
enum call_effect {
    EFFECT_NONE,
    /* The result is a new descriptor. */
    EFFECT_OPEN,
    EFFECT_DUP,
    EFFECT_SOCKET,
    EFFECT_ACCEPT,
    EFFECT_CREATE, /* of the kind that `creates` names */
    /* The others. */
    EFFECT_CLOSE,
    EFFECT_CLOSE_RANGE,
    EFFECT_PIPE,
    EFFECT_SOCKETPAIR,
    EFFECT_FCNTL,
    EFFECT_RECEIVE,
    EFFECT_CLONE, /* its pidfd, if it makes one, is the piece in SLOT_PIDFD */
    EFFECT_BIND,
    EFFECT_NAME, /* tells the address that the kernel has bound a socket to */
    EFFECT_CONNECT,
    EFFECT_CHDIR,
    EFFECT_EXEC,
    EFFECT_EXIT,
};

struct parameter {
    const char *name;
    const struct form *form;
    uint8_t index;
    uint8_t piece_kind; /* PIECE_NONE unless it may be a pointer that is followed */
    bool is_pointer;
    bool is_at_exit;
    bool is_second_look;
};

static inline bool parameter_is_array(const struct parameter *parameter)
{
    return parameter->piece_kind == PIECE_ELEMENTS || parameter->piece_kind == PIECE_RESULTS;
}

#define MOST_PARAMETERS 9

struct call_kind {
    const char *name; /* NULL for a number that is not known */
    struct parameter parameters[MOST_PARAMETERS];
    size_t parameter_count;
    const struct form *result;
    uint8_t effect;
    const char *creates;
};

/* All zero until call_kinds_read. */
struct call_kinds {
    struct call_kind all[CALL_NUMBERS];
    struct forms forms;
};

void call_kinds_read(struct call_kinds *kinds);
void call_kinds_free(struct call_kinds *kinds);

/* Fills in what the target must copy, up to MOST_PIECE_ORDERS. */
void call_kind_order_pieces(const struct call_kind *kind, struct piece_order *orders);

struct piece {
    const uint8_t *bytes; /* NULL if there is no such piece */
    uint16_t size;
    uint8_t flags;
};

struct made_call {
    const struct call_kind *kind;
    uint32_t number;
    uint64_t sp; /* a listener may begin a call of its own round this one, at 1 less */
    uint64_t arguments[CALL_ARGUMENTS];
    struct piece before[PIECE_SLOTS];
    uint32_t stack;
    bool began_earlier; /* than the run */
    /* Once it has returned. */
    bool has_result;
    int64_t result; /* a negated errno for a failure */
    struct piece after[PIECE_SLOTS];
};

/* Borrows the bytes. False if they make no sense. */
bool pieces_read(struct cursor bytes, struct piece pieces[PIECE_SLOTS]);

/* The address that the call was given or has returned in an argument. Empty if there is none. */
struct cursor made_call_address(const struct made_call *call, unsigned index);

/* The descriptors that the control part of a message passes, as an array of int. */
struct cursor message_descriptors(struct piece control);

#endif
