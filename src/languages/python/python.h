/* CPython: which objects hold it, and how the version that they hold lays out its frames. */
#ifndef LANGUAGES_PYTHON_PYTHON_H
#define LANGUAGES_PYTHON_PYTHON_H

#include "object/object.h"
#include "runtime/python_interpreter.h"

/* All zero for an object that is no CPython. */
struct python_object {
    struct python_interpreter interpreter; /* by file addresses; all zero if it is refused */
    const char *refusal;                   /* why its frames cannot be read, or NULL */
    bool is_embedded;                      /* in a program that has other code too */
};

/* It is quick for other objects: it reads the names that they export, and no symbol table. */
struct python_object python_find(struct object *object);

/* Whether a file has the name of Python's own executable or library. */
bool python_is_named_so(const char *path);

/* The interpreter in a process that has loaded its object with this bias. */
struct python_interpreter python_loaded(const struct python_object *found, uint64_t bias);

/* Whether a function of the object is the interpreter's. `symbol` may be NULL. */
bool python_owns_function(const struct python_object *found, const char *symbol);

/* NULL for a version that is not known. */
const struct python_layout *python_layout_of(unsigned minor);

#endif
