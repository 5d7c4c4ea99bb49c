/* The calls that were inlined into one Go function, as a tree with the code of each. */
#ifndef OBJECT_GO_INLINING_H
#define OBJECT_GO_INLINING_H

#include "base/vector.h"
#include "object/go/table.h"

struct go_span {
    uint64_t start, end;
    int32_t value;
};

typedef VECTOR(struct go_span) go_span_vector;

/* The function itself, or a call in it. Frames refer to each other by index, and 0 is none. */
struct go_frame {
    const char *name; /* NULL if no code has this index */
    uint32_t parent, first_child, next;
    uint32_t depth;
    int32_t file, line; /* where its function starts */
    int32_t call_file, call_line;
    go_span_vector code; /* with that of the calls in it, by address */
};

/* All zero is an empty one. It keeps its memory from one function to the next. */
struct go_outline {
    go_span_vector columns[GO_COLUMN_COUNT];
    VECTOR(struct go_frame) frames; /* the function's own is the first */
};

void go_outline_read(struct go_outline *outline, const struct go_table *table,
                     const struct go_function *function);
/* A column's value at an address, or -1. */
int32_t go_outline_value(const struct go_outline *outline, enum go_column column, uint64_t address);
void go_outline_free(struct go_outline *outline);

#endif
