/* A tracepoint's format, and its raw data as typed values. */
#ifndef SOURCE_KERNEL_DECODE_TRACEPOINT_H
#define SOURCE_KERNEL_DECODE_TRACEPOINT_H

#include "stream/catalog.h"
#include "stream/print_format.h"
#include "stream/value.h"

/* Of a probe's string. It may come longer, in the room of others. */
#define LONGEST_FETCHED_STRING 4095

enum field_shape {
    FIELD_UNSIGNED,
    FIELD_SIGNED,
    FIELD_HEX,
    FIELD_BOOL,
    FIELD_TEXT,
    FIELD_CALL_STRING, /* a string of the program, which a kprobe has fetched for a system call */
    FIELD_BYTES,       /* declared as a text, but a NUL does not end it */
    FIELD_SYMBOL,      /* an address in the kernel, shown by name */
    FIELD_SYSTEM_CALL, /* the name of the call whose number is there */
    FIELD_ERROR,       /* the name of the errno there, if it is one */
};

enum field_place {
    PLACE_INLINE,
    PLACE_DYNAMIC,  /* the field holds the length and offset of the data */
    PLACE_RELATIVE, /* the same, with the offset counted from the field's end */
};

struct tracepoint_field {
    const char *name;
    uint32_t offset;
    uint32_t size;
    uint32_t width; /* of the value, or of each element */
    enum field_shape shape;
    enum field_place place;
    bool array;
    bool is_signed;          /* whatever shape it is shown in */
    bool is_declared_signed; /* as the kernel's filters take it */
    bool is_constant;        /* it is declared with a `const` before its type */
    bool is_only_string;     /* no other field of its record varies in size */
    const char *type;        /* as it is declared, without brackets; or NULL */
};

struct tracepoint_format {
    const char *system;
    const char *name;
    uint64_t id;
    struct tracepoint_field *fields; /* without those that all tracepoints have */
    uint32_t field_count;
    /* These follow the fields: where a probe is, and perhaps its caller. Only its text has them. */
    uint32_t place_count;
    const char *print; /* see stream/print_format.h */
};

/* From the text of a `format` file, which may come from a perf.data; NULL if it is malformed. */
struct tracepoint_format *tracepoint_parse(struct pool *pool, const char *system, const char *text);

/* NULL if it has none of that name. */
const struct tracepoint_field *tracepoint_field_named(const struct tracepoint_format *format,
                                                      const char *name);

/* Whether all of the field is one integer of 1, 2, 4 or 8 bytes. */
bool tracepoint_field_is_word(const struct tracepoint_field *field);

bool tracepoint_is_system_call(const struct tracepoint_format *format);
/* False only for those that are known to be hit by a task's own code alone. */
bool tracepoint_may_be_in_interrupt(const struct tracepoint_format *format);

/* `format` is NULL if it could not be had. */
uint32_t tracepoint_add_type(struct catalog *catalog, const char *name,
                             const struct tracepoint_format *format);

/* What a value cannot be named without. */
struct field_context {
    struct kernel_symbols *symbols;
    struct map system_calls; /* the names seen so far */
    bool narrow;             /* the thread runs 32-bit code */
};

/* Leaves the symbols alone. */
void field_context_free(struct field_context *context);

void tracepoint_write_fields(const struct tracepoint_format *format, struct cursor raw,
                             struct field_context *context, struct buffer *payload);

/* False without raw data. */
bool tracepoint_was_in_interrupt(struct cursor raw);

/* Failed if they lie outside the raw data. */
struct cursor tracepoint_field_bytes(const struct tracepoint_field *field, struct cursor raw);
/* Without its sign. 0 if `field` is NULL. */
uint64_t tracepoint_number(const struct tracepoint_field *field, struct cursor raw);
/* Whether a string's bytes say that the kernel could not read it. */
bool tracepoint_text_faulted(struct cursor bytes);

#endif
