/* USDT markers: the places that a program has named for tracers, in .note.stapsdt. */
#ifndef OBJECT_MARKERS_H
#define OBJECT_MARKERS_H

#include "base/vector.h"
#include "object/object.h"

/* Its strings live as long as the object. */
struct marker {
    const char *provider;
    const char *name;
    const char *arguments; /* SIZE@OPERAND, with spaces between */
    struct file_address address;
    struct file_address semaphore; /* or 0 */
};

typedef VECTOR(struct marker) marker_vector;

/* Appends them by provider, name and address. */
void object_list_markers(struct object *object, marker_vector *out);

const char *marker_next_argument(const char *arguments);
size_t marker_argument_count(const char *arguments);

#endif
