/* How the arguments of system calls are shown. prototypes.h names these. */
#ifndef SOURCE_SYSTEM_CALLS_FORMS_H
#define SOURCE_SYSTEM_CALLS_FORMS_H

#include "base/map.h"
#include "base/pool.h"
#include "source/system_calls/constants.h"

enum form_kind {
    /* Numbers. */
    FORM_SIGNED,
    FORM_UNSIGNED,
    FORM_HEX,
    FORM_OCTAL,
    FORM_DESCRIPTOR,
    FORM_NAMED,
    FORM_FILE_MODE,
    FORM_SIGNAL,
    FORM_SIGNALS,
    FORM_STATUS, /* of wait */
    FORM_LIMIT,
    /* What only a pointer can lead to. */
    FORM_STRUCT,
    FORM_TEXT,
    FORM_TEXTS,
    FORM_BYTES,
    FORM_ADDRESS,
    FORM_MESSAGE,
    FORM_SET,
    FORM_OPTION_VALUE,
    /* These stand for one of the others, or for none, depending on the call's other arguments. */
    FORM_CREATION_MODE,
    FORM_REMAP_ADDRESS,
    FORM_FCNTL_ARGUMENT,
    FORM_FCNTL_ANSWER,
    FORM_FUTEX_TIME,
    FORM_FUTEX_SECOND,
    FORM_FUTEX_THIRD,
    FORM_OPTION,
};

struct form_member {
    const char *name; /* NULL in an array */
    uint16_t offset, size;
    const struct form *form;
};

struct form {
    uint8_t kind;
    uint8_t piece_kind; /* by which a pointer to it is followed */
    uint16_t size;      /* of a number or a struct */
    bool hides_zeros;   /* as an element, it is left out if its last member is 0 */
    const struct constant *constants;
    const struct form_member *members; /* of a struct; or the choices of one that depends */
    size_t member_count;
};

/* All zero is an empty one. */
struct forms {
    struct pool pool;
    struct map by_name;
};

/* Lives until `forms` is freed. The name is that of a form in forms.c, or of some constants. */
const struct form *forms_find(struct forms *forms, const char *name);
void forms_free(struct forms *forms);

/* The form that a call's argument has, given all of them; NULL if the call does not use it. */
const struct form *form_choose(const struct form *form, const uint64_t *arguments, unsigned index);

#endif
