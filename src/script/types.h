/* The types of a script's values, and how each lies in the words of runtime/script/code.h. */
#ifndef SCRIPT_TYPES_H
#define SCRIPT_TYPES_H

#include "fetch/program.h"
#include "object/dwarf/types.h"

enum script_kind {
    /* Of a mistake, or of a map whose first assignment has yet to be read. */
    KIND_UNKNOWN,
    KIND_AWAITED, /* it depends on a program or an event that has yet to be seen */
    KIND_VOID,

    /* One word. */
    KIND_INTEGER, /* extended to 64 bits */
    KIND_POINTER,
    KIND_REAL, /* a double */
    KIND_STACK,
    KIND_USER,
    KIND_ERROR,
    KIND_CGROUP,
    KIND_MAC,

    /* A text. */
    KIND_STRING,
    KIND_BUFFER,

    KIND_SYMBOL, /* an address, and its FACT_SPACE */
    KIND_TIME,   /* ns, and the number of the action that has the format */
    KIND_INET,   /* a family, and 16 bytes */
    KIND_RECORD, /* the bytes of a struct or an array of C */
    KIND_TUPLE,  /* its members, one after the other */
};

enum part_kind {
    PART_SIGNED,
    PART_UNSIGNED,
    PART_POINTER,
    PART_REAL,
    PART_STRING,
    PART_ARRAY, /* `count` times its one member */
    PART_STRUCT,
    PART_CHOICE, /* a Rust enum: its first member is the tag, and one of the others is shown */
};

/* How to show a record. It is a copy, since only the tracer's thread may read a program's types. */
struct record_part {
    enum part_kind kind;
    const char *name;
    uint64_t bit_offset, bit_size;
    uint64_t count; /* of the members, the elements or the enumerators */
    const struct record_part *members;
    const struct enumerator *enumerators; /* of an integer that is shown by its name */
    /* Of a member of a choice: the tag that selects it, unless it is for all other tags. */
    uint64_t selector;
    bool is_default;
};

struct script_type {
    enum script_kind kind;
    uint32_t words; /* that it takes in a frame */
    uint64_t size;  /* as sizeof gives it */
    bool is_signed;
    uint8_t alignment;  /* of a tuple */
    bool has_texts;     /* so it takes less room when packed */
    bool is_perf_style; /* of a stack */
    /* Of the program's own variable, or an event's field. A char * then counts as a string. */
    bool is_own;
    /* Of a uprobe's `args`. As in bpftrace, an enum is then a number, and str() has its limit. */
    bool is_from_args;
    const struct type *c_type;       /* of a pointer or a record */
    const struct record_part *shape; /* of a record */
    const struct script_type *const *members;
    const struct enumerator *enumerators; /* of an integer that is one of the program's enums */
    uint32_t count;                       /* of either */
};

/* The one type of a kind that has no details; for KIND_INTEGER, int64. */
const struct script_type *script_type_of(enum script_kind kind);
const struct script_type *script_integer(uint64_t size, bool is_signed);
extern const struct script_type script_own_uint64;
/* A double that came from a float, and so is shown with fewer digits. */
extern const struct script_type script_float;
const struct script_type *script_text(struct pool *pool, enum script_kind kind, uint64_t size);
#define script_string(pool, size) script_text(pool, KIND_STRING, size)
const struct script_type *script_pointer(struct pool *pool, const struct type *c_type, bool is_own);
const struct script_type *script_record(struct pool *pool, const struct type *c_type,
                                        bool names_enums);
const struct script_type *script_tuple(struct pool *pool, const struct script_type *const *members,
                                       size_t count);

#define SCRIPT_INT64 script_integer(sizeof(uint64_t), true)
#define SCRIPT_UINT64 script_integer(sizeof(uint64_t), false)

static inline bool script_is_known(const struct script_type *type)
{
    return type->kind > KIND_AWAITED;
}

static inline bool script_is_word(const struct script_type *type)
{
    return type->kind >= KIND_INTEGER && type->kind <= KIND_MAC;
}

static inline bool script_is_text(const struct script_type *type)
{
    return type->kind == KIND_STRING || type->kind == KIND_BUFFER;
}

static inline bool script_is_whole_number(const struct script_type *type)
{
    return type->kind == KIND_INTEGER || type->kind == KIND_POINTER;
}

static inline bool script_is_number(const struct script_type *type)
{
    return script_is_whole_number(type) || type->kind == KIND_REAL;
}

/* In the kernel a text has a fixed number of words for its bytes. */
static inline uint32_t script_text_room(const struct script_type *type)
{
    return (uint32_t)((type->size + sizeof(uint64_t) - 1) / sizeof(uint64_t));
}

/* How many words it takes in a key, a value or an action there, where a string has no length. */
uint32_t script_flat_words(const struct script_type *type);
/* The first type, with room for the texts of the second. It is the same one if it has that. */
const struct script_type *script_widest(struct pool *pool, const struct script_type *type,
                                        const struct script_type *other);

/* Whether a value of one type can be kept where the other is expected. */
bool script_type_fits(const struct script_type *value, const struct script_type *place);

/* For a message: "an integer", "a tuple of 2". */
const char *script_type_name(struct pool *pool, const struct script_type *type);

#endif
