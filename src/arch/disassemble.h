/* Instructions as text for people. */
#ifndef ARCH_DISASSEMBLE_H
#define ARCH_DISASSEMBLE_H

#include "base/buffer.h"
#include "base/cursor.h"

struct disassembled {
    size_t length;
    uint64_t target; /* where it branches to, or what it refers to relative to the PC; or 0 */
};

/*
 * Appends the first instruction of `code`, which is not empty and lies at `address`. Bytes that are
 * no instruction are shown as data. `is_narrow` is for a 32-bit object.
 */
struct disassembled arch_disassemble(struct buffer *out, struct cursor code, uint64_t address,
                                     bool is_narrow, bool in_intel_syntax);

/* Whether that works on objects with this e_machine. */
bool arch_can_disassemble(unsigned machine);

#endif
