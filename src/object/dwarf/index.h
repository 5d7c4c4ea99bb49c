/* Finding DWARF entries by name. Each index is built on first use, from every unit. */
#ifndef OBJECT_DWARF_INDEX_H
#define OBJECT_DWARF_INDEX_H

#include "object/dwarf/debug_info.h"

typedef void die_visitor(void *data, Dwarf_Die *die);

/*
 * Both go by the identifier that a name starts with, so `f` finds ns::f<int> too, and the visitor
 * must look closer. NULL visits all.
 */

/* Functions that have code, and their inlined copies. */
void debug_each_instance(struct debug_info *info, const char *name, die_visitor *visit, void *data);
/* The variables, enumerators and complete types that are outside functions. */
void debug_each_global(struct debug_info *info, const char *name, die_visitor *visit, void *data);

/* The part after the last :: that is outside template arguments. */
const char *name_last_component(const char *name);

#endif
