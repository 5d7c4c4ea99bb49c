/* What unwinding a thread from outside needs to know of the CPU. */
#ifndef ARCH_SNAPSHOT_H
#define ARCH_SNAPSHOT_H

#include "arch/registers.h"
#include "arch/unwind.h"
#include "object/object.h"

/* In a frame, a register whose value is not known. */
#define UNWIND_NO_VALUE 1

/* Whether a function gives the register with this DWARF number back as it found it. */
bool register_is_preserved(unsigned number);

/* Whether a step by the rule starts from the frame pointer. */
bool unwind_rule_needs_fp(struct unwind_rule rule);

/* Where a thread's id is in glibc's descriptor of it. */
extern const unsigned glibc_thread_id_offset;

enum call_kind {
    CALL_NONE,
    CALL_DIRECT, /* to `target` */
    CALL_INDIRECT,
};

/* The instruction that ends at what may be a return address. */
enum call_kind arch_call_before(struct object *object, struct file_address end,
                                struct file_address *target);

#endif
