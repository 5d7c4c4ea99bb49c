/* The descriptions of types that Go's runtime keeps for interfaces and reflection. */
#ifndef OBJECT_GO_TYPES_H
#define OBJECT_GO_TYPES_H

#include "object/go_module.h"

/* Offsets in a description. */
enum {
    GO_TYPE_FLAGS = 20,
    GO_TYPE_KIND = 23,
    GO_TYPE_NAME = 40,   /* from the start of the module's types: a byte, a varint, and the text */
    GO_TYPE_FIELDS = 56, /* of a struct: a slice of struct go_field */
    GO_METHODS_TYPE = 8, /* in an interface's table of methods, which starts with the interface */
};

#define GO_HAS_EXTRA_STAR 2 /* a flag: the name is that of a pointer to the type */
#define GO_KIND_MASK 31

enum go_kind {
    GO_KIND_BOOL = 1,
    GO_KIND_FLOAT64 = 14,
    GO_KIND_INTERFACE = 20,
    GO_KIND_POINTER = 22,
    GO_KIND_STRING = 24,
    GO_KIND_STRUCT = 25,
};

struct go_field {
    uint64_t name, type, offset;
};

/*
 * The addresses of up to `most` descriptions, since packages of one name have types of one name.
 * A type and a pointer to it both go by the pointer's name, such as "*runtime.g".
 */
size_t go_find_types(struct object *object, const char *name, enum go_kind kind, uint64_t *out,
                     size_t most);

#endif
