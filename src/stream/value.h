/*
 * The values of an event's fields. Each starts with its kind, so a consumer needs no description
 * of C types, and one field can be a number in one event and unavailable in the next.
 */
#ifndef STREAM_VALUE_H
#define STREAM_VALUE_H

#include "base/buffer.h"
#include "base/cursor.h"

/* Recordings hold these numbers. */
enum value_kind {
    VALUE_ABSENT,      /* not part of this event, as $retval at an enter */
    VALUE_NULL,        /* a null char pointer */
    VALUE_UNSIGNED,    /* number */
    VALUE_SIGNED,      /* number, as two's complement */
    VALUE_HEX,         /* number: a pointer, or an x type */
    VALUE_BOOL,        /* number */
    VALUE_CHAR,        /* number, as two's complement */
    VALUE_FLOAT,       /* real, from 32 bits */
    VALUE_DOUBLE,      /* real */
    VALUE_STRING,      /* text: any bytes */
    VALUE_CUT_STRING,  /* text: the start of a longer one */
    VALUE_NAME,        /* text: an enumerator, a symbol, an errno; number: what it stands for */
    VALUE_DIGITS,      /* text: a number too wide for 64 bits, in decimal */
    VALUE_ARRAY,       /* followed by `number` values */
    VALUE_STRUCT,      /* followed by `number` pairs of a VALUE_STRING name and a value */
    VALUE_UNAVAILABLE, /* number: an enum unavailable */
    VALUE_KIND_COUNT,
};

enum unavailable {
    UNAVAILABLE_OPTIMIZED_OUT,
    UNAVAILABLE_FAULT,
    UNAVAILABLE_TAIL_CALL,
    UNAVAILABLE_OTHER_VARIANT,
    UNAVAILABLE_NO_ELEMENT,
    UNAVAILABLE_LONG_SEARCH,
    UNAVAILABLE_COUNT,
};

/* Arrays and structs nest no deeper than this. */
#define VALUE_MAX_DEPTH 16

struct value {
    enum value_kind kind;
    uint64_t number;
    double real;
    const char *text; /* inside the payload, and not ended by NUL */
    size_t length;
};

void value_write(struct buffer *payload, const struct value *value);

static inline void value_write_number(struct buffer *payload, enum value_kind kind, uint64_t number)
{
    value_write(payload, &(struct value){.kind = kind, .number = number});
}

static inline void value_write_text(struct buffer *payload, enum value_kind kind, const char *text,
                                    size_t length)
{
    value_write(payload, &(struct value){.kind = kind, .text = text, .length = length});
}

/* The next value, without its members. Absent at the end, and after damage fails the cursor. */
struct value value_read(struct cursor *payload);

/* Steps over the next value with its members, and fails the cursor if some are missing. */
void value_skip(struct cursor *payload);

const char *unavailable_text(enum unavailable reason);

#endif
