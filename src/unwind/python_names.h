/* Python's frames in the stacks of the catalog. */
#ifndef UNWIND_PYTHON_NAMES_H
#define UNWIND_PYTHON_NAMES_H

#include "base/cursor.h"
#include "process/python_reader.h"

struct space;

/* What hooks have told (runtime/python_note.h). All zero at first. */
struct python_names {
    struct map functions; /* a frame of each, without a line */
    struct map files;     /* the catalog's strings */
};

void python_names_free(struct python_names *names);

/* Takes the names that follow a stack note. Those that make no sense fail the cursor. */
void python_names_learn(struct python_names *names, struct catalog *catalog, struct cursor *data);

/* The frame for an item of Python's, or for a gap; otherwise 0. */
uint32_t python_names_frame(const struct python_names *names, struct catalog *catalog,
                            uint64_t item);

/*
 * As space_stack, with Python's frames among the native ones. `python` may be NULL or empty. Its
 * frames are given their hosts.
 */
uint32_t space_stack_with_python(struct space *space, const struct native_frame *frames,
                                 size_t count, bool truncated, struct python_stack *python);

/* As space_unwind, likewise. */
uint32_t space_unwind_with_python(struct space *space, const uint64_t *registers, const void *stack,
                                  size_t size, struct python_stack *python);

#endif
