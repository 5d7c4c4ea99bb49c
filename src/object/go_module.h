/* What a Go program's runtime knows of its own file, whether or not that was stripped. */
#ifndef OBJECT_GO_MODULE_H
#define OBJECT_GO_MODULE_H

#include "object/go/table.h"
#include "object/object.h"

struct go_range {
    uint64_t start, end;
};

struct go_module {
    struct go_table table;
    struct go_range data;        /* initialised variables that hold pointers */
    struct go_range zeroed_data; /* the other variables that do */
    struct go_range constants;   /* has those and the tables of methods */
    struct go_range types;       /* the descriptions of types; empty if they were not found */
};

/* NULL if the object is not Go's, or its table cannot be read; object_debug_refusal then says so.
 */
const struct go_module *object_go_module(struct object *object);

#endif
