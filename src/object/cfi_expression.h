/* The DWARF expressions in call frame information, as the operations that libdw gives elsewhere. */
#ifndef OBJECT_CFI_EXPRESSION_H
#define OBJECT_CFI_EXPRESSION_H

#include "object/cfi.h"

#include <elfutils/libdw.h>

typedef VECTOR(Dwarf_Op) dwarf_op_vector;

/*
 * Replaces `out` with the operations of a rule of the current row that is an expression, or another
 * register. False for any other rule, and for an expression that is empty or cannot be read.
 */
bool cfi_rule_operations(const struct cfi_rows *rows, const struct cfi_rule *rule,
                         dwarf_op_vector *out);

#endif
