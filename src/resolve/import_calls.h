/* The functions that an object reaches through its PLT or its GOT, and the instructions that do. */
#ifndef RESOLVE_IMPORT_CALLS_H
#define RESOLVE_IMPORT_CALLS_H

#include "base/vector.h"
#include "object/object.h"

struct import_call {
    struct file_address address;
    struct file_address slot; /* the entry of the GOT that it goes through */
    const struct function *function;
    bool is_jump; /* a tail call */
};

struct import {
    const char *name;            /* perhaps mangled; lives as long as the object */
    struct file_address address; /* of its PLT entry, or else of its slot */
    VECTOR(struct import_call) calls;
    /* Its address is taken, or code outside all known functions calls it. */
    bool has_other_uses;
    bool is_function; /* of another object, as its symbol says */
};

typedef VECTOR(struct import) import_list;

/* Decodes all of the object's code. */
import_list imports_find(struct object *object);
void import_list_free(import_list *imports);

#endif
