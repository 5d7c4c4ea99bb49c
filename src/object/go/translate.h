/*
 * Go's table of functions as DWARF, so that all that reads lines and inlined calls has one format
 * to read. It describes no variables and no types.
 */
#ifndef OBJECT_GO_TRANSLATE_H
#define OBJECT_GO_TRANSLATE_H

#include "base/buffer.h"
#include "object/go/table.h"

/* An ELF file for the CPU `machine`, with nothing but debug sections. The caller frees it. */
struct buffer go_table_to_dwarf(const struct go_table *table, uint16_t machine);

#endif
