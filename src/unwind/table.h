/* Compiles what an object says about its frames into flat rules. */
#ifndef UNWIND_TABLE_H
#define UNWIND_TABLE_H

#include "object/object.h"
#include "runtime/unwind_table.h"

/* The caller frees it. Without rows for an object of another CPU. */
struct unwind_table *unwind_table_compile(struct object *object);

#endif
