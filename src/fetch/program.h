/* What a probe does at one site: its condition, and how to get and show each of its fields. */
#ifndef FETCH_PROGRAM_H
#define FETCH_PROGRAM_H

#include "base/cursor.h"
#include "fetch/ir.h"

enum shape_kind {
    /* `value` is the number, of which the low `size` bytes count. */
    SHAPE_SIGNED,
    SHAPE_UNSIGNED,
    SHAPE_HEX,
    SHAPE_BOOL,
    SHAPE_CHAR,
    SHAPE_ENUM,   /* with `enumerators` */
    SHAPE_SYMBOL, /* an address, shown by name */
    SHAPE_FLOAT,  /* the bits of a float of 2, 4, 8 or 16 bytes, as they are in memory */

    SHAPE_STRING, /* at `value`, up to a NUL or `length` bytes, if there is a length */
    SHAPE_TEXT,   /* exactly `length` bytes at `value` */
    SHAPE_CHARS,  /* a string that is not in memory: `members` are its words, `size` bytes in all */
    SHAPE_COMM,
    SHAPE_OMITTED, /* too deep or too large to show */
    SHAPE_NULL,    /* what an empty optional holds */

    SHAPE_STRUCT, /* `members` */
    /* `value` selects the one of `members` whose enumerator has it, or else has no name. */
    SHAPE_VARIANT,
    SHAPE_LIST, /* `members`, without names: an array that is not in memory */
    /*
     * `length` elements, whose cursors start at `value` and are `size` apart, or else follow from
     * each other by `next`, which gives 0 after the last. `members` is one. It and `next` are over
     * IR_ELEMENT.
     */
    SHAPE_ARRAY,
    SHAPE_CHOICE, /* stands for the one of `members` whose index is `value`; only that is read */
};

struct enumerator {
    const char *name;
    uint64_t value;
};

struct shape {
    enum shape_kind kind;
    const char *name; /* of a field, or of a member of a struct */
    const struct ir *value;
    const struct ir *high; /* the second word of a number of more than eight bytes */
    const struct ir *length;
    const struct ir *next;
    uint64_t size;
    uint32_t limit; /* the most elements that an array shows */
    uint32_t count; /* of members or enumerators */
    const struct shape *const *members;
    const struct enumerator *enumerators;
    bool is_signed; /* of an enum */
    bool is_quad;   /* a float of 16 bytes that is IEEE's, not the x87's */
    bool is_bare;   /* a variant that is shown as what it holds, without a name */
    bool is_object; /* an array of pairs that is shown as a struct, if its keys can be names */
};

/* A field that is one number, which the target puts as it is to be shown. */
struct plain_field {
    uint8_t kind; /* an enum value_kind */
    uint8_t size;
    bool is_signed;
};

/* An instruction that is to give the bias of another object, and fails until it is linked. */
struct fetch_import {
    const struct object *object;
    uint32_t instruction;
};

struct script_program;

struct fetch_program {
    const struct ir *condition; /* or NULL */
    /* The part of the condition that needs the call's duration, so the controller; or NULL. */
    const struct ir *late_condition;
    /* Or NULL. At an entry where the condition holds: what the function returns, without running.
     */
    const struct ir *result;
    /* One for each field of the event. NULL for one that is taken at the call's other end. */
    const struct shape *const *fields;
    uint32_t field_count;
    /* The canonical frame address here, if the program keeps values or uses kept ones. */
    const struct ir *frame;
    /* The operands of the point's IR_AT_ENTRY nodes. All its programs share them. */
    const struct kept_values *kept;
    const void *code; /* for runtime/fetch.h */
    uint32_t code_size;
    uint32_t import_count;
    const struct fetch_import *imports;
    const struct plain_field *plain_fields; /* if all of them are; else NULL */
    uint32_t plain_size;                    /* of a record in which all have their values */
    const struct script_program *script;    /* that runs in place of all this; or NULL */
    bool keeps; /* it runs at the entry, and is the one that evaluates them */
};

struct kept_values {
    const struct ir *const *values;
    uint32_t count;
    uint64_t id; /* that no other list has */
};

/* Fills `code`, the imports and the plain fields from the rest. */
void fetch_assemble(struct pool *pool, struct fetch_program *program);

/* Completes a copy of a program's code for one process. */
void fetch_link(void *code, const struct fetch_import *import, uint64_t bias);

/*
 * The most bytes of a record that a shape takes, apart from the text of its strings. An array whose
 * length is not a constant counts with one element: the others take what room the record has spare.
 */
uint64_t shape_record_size(const struct shape *shape);
/* How much of that spare room each further element of an array takes. */
uint64_t shape_spare_size(const struct shape *array);

#endif
