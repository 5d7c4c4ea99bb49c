/* The functions of musl in a static program that has been stripped. */
#ifndef OBJECT_STATIC_MUSL_H
#define OBJECT_STATIC_MUSL_H

#include "object/object.h"

/* Adds them to the object's functions, which are loaded. It does nothing to any other object. */
void discover_static_musls_functions(struct object *object);

#endif
