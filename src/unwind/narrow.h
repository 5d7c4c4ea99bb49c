/*
 * Stacks of 32-bit programs. Nothing of ours runs in one, so they need no flat rules: their call
 * frame information is read as it is.
 */
#ifndef UNWIND_NARROW_H
#define UNWIND_NARROW_H

#include "arch/kernel.h"
#include "unwind/space.h"

struct narrow_unwinder;

struct narrow_unwinder *narrow_unwinder_new(void);
/* Accepts NULL. */
void narrow_unwinder_free(struct narrow_unwinder *unwinder);

/* As space_unwind. */
uint32_t narrow_unwind(struct narrow_unwinder *unwinder, struct space *space,
                       const struct sampled_registers *registers, struct cursor stack);

#endif
