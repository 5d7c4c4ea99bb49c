/*
 * How the kernel prints a tracepoint: a printf format and C expressions over the event's fields.
 * The text may come from a file, and libtraceevent's parser trusts its input, so it is parsed here.
 */
#ifndef STREAM_PRINT_FORMAT_H
#define STREAM_PRINT_FORMAT_H

#include "base/pool.h"
#include "runtime/operation.h"

#include <string.h>

/* With an event type's name after it, the key of the property that holds its print format. */
#define PROPERTY_PRINT_FORMAT "print_format:"

enum print_kind {
    PRINT_UNKNOWN, /* a variable of the kernel, or a constant that it left as a name */
    PRINT_NUMBER,
    PRINT_TEXT,
    PRINT_FIELD,
    PRINT_CAST,       /* to `number` bits */
    PRINT_BINARY,     /* by `operation` */
    PRINT_CHOICE,     /* a ? b : c */
    PRINT_ELEMENT,    /* a[b] */
    PRINT_LENGTH,     /* of a field */
    PRINT_FLAGS,      /* the names of a's bits, with b between them */
    PRINT_SYMBOLIC,   /* the name of a */
    PRINT_HEX,        /* b bytes of a */
    PRINT_HEX_STRING, /* the same, without spaces */
    PRINT_BYTES,      /* all those of a field, in braces */
    PRINT_ARRAY,      /* b elements of a, of c bytes each */
};

struct print_name {
    uint64_t number;
    const char *text;
};

struct print_node {
    enum print_kind kind;
    enum fetch_operation operation;
    bool is_signed;
    uint64_t number;
    const char *text; /* or the field's name */
    const struct print_node *operands[3];
    const struct print_name *names;
    size_t name_count;
};

/* Some text, then one conversion; the last piece has only the text. */
struct print_piece {
    const struct print_piece *next;
    const char *text;
    const char *flags;
    char conversion;
    const char *extension; /* what follows %p, as in %pI4 */
    unsigned bits;
    const struct print_node *width, *precision; /* or NULL */
    const struct print_node *argument;
};

struct print_number {
    uint64_t bits;
    bool is_signed;
};

/* `operation` is the unsigned one of its kind. */
struct print_number print_operate(enum fetch_operation operation, struct print_number left,
                                  struct print_number right);

static inline bool print_piece_is_symbol(const struct print_piece *piece)
{
    return piece->conversion == 'p' && *piece->extension && strchr("sSfF", *piece->extension);
}

/* From what follows "print fmt: ". NULL if it is malformed, or calls a function of the kernel. */
const struct print_piece *print_format_parse(struct pool *pool, const char *text);

/* The fields that are added to those of a system call. */
#define SYSTEM_CALL_FIELD "syscall"
#define ERROR_FIELD "error"
/* Where a return probe returned to. */
#define PROBE_CALLER_FIELD "__probe_ret_ip"

/* Whether a field is one that the kernel adds to a kprobe's, to say where that is. */
bool tracepoint_is_probe_place(const char *field_name);

#endif
