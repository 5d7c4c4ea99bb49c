/* From an address to the functions inlined there, each with its file and line. */
#ifndef UNWIND_SOURCE_INDEX_H
#define UNWIND_SOURCE_INDEX_H

#include "base/vector.h"
#include "object/object.h"

struct source_index;

struct source_place {
    const char *function; /* perhaps mangled, or NULL */
    const char *file;     /* or NULL */
    uint32_t line;
};

/* Reads each unit of the DWARF when it is first asked about. Must not outlive the object. */
struct source_index *source_index_new(struct object *object);
void source_index_free(struct source_index *index);

/*
 * The function that holds an address, then those inlined into it, outermost first. There is
 * always one, perhaps with nothing known. Borrowed until the next call.
 */
const struct source_place *source_index_find(struct source_index *index,
                                             struct file_address address, size_t *count);

#endif
