/* Small questions about one debugging information entry. */
#ifndef OBJECT_DWARF_DIE_H
#define OBJECT_DWARF_DIE_H

#include "object/dwarf/debug_info.h"

/* No honest tree is deeper; a damaged one may have cycles. */
#define DIE_MAX_DEPTH 200

#define DIE_EACH_CHILD(child, parent)                                                  \
    for (Dwarf_Die child, *child##_ = dwarf_child(parent, &(child)) ? NULL : &(child); \
         child##_ != NULL; child##_ = dwarf_siblingof(&(child), &(child)) ? NULL : &(child))

/* These also look at the entry's abstract origin and its declaration. */
bool die_reference(Dwarf_Die *die, unsigned name, Dwarf_Die *out);
uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t otherwise);
bool die_flag(Dwarf_Die *die, unsigned name);
const char *die_text(Dwarf_Die *die, unsigned name);
/* Interned; `name` is DW_AT_decl_file or DW_AT_call_file. NULL if there is none. */
const char *die_file(struct debug_info *info, Dwarf_Die *die, unsigned name);

/*
 * Go writes expressions as plain blocks, which libdw refuses from DWARF 4 on. This gives such an
 * attribute the form that it expects, and returns it.
 */
Dwarf_Attribute *attribute_as_expression(Dwarf_Attribute *attribute);

/* The abstract entry that this one is an instance of, or else itself. */
Dwarf_Die die_origin(Dwarf_Die *die);
/* The language of the unit of its origin. */
int die_language(Dwarf_Die *die);
bool language_is_c(int language);
bool die_is_c_family(Dwarf_Die *die);
bool tag_is_aggregate(int tag);

/* With its namespaces and classes. Replaces the contents of `out`. */
const char *die_qualified_name(Dwarf_Die *die, struct buffer *out);
/* The symbol that a function has, or would have; else its qualified name, in `scratch`. */
const char *die_symbol_name(Dwarf_Die *die, struct buffer *scratch);

/* Where a function or an inlined copy is entered; 0 if it has no code. */
uint64_t die_entry(Dwarf_Die *die);

#endif
