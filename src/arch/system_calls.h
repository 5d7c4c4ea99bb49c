/* The instruction that makes a system call, and the structs of calls that depend on the CPU. */
#ifndef ARCH_SYSTEM_CALLS_H
#define ARCH_SYSTEM_CALLS_H

#include "base/cursor.h"

/* Its bytes. */
struct cursor system_call_instruction(void);

/* Those of one that makes the calls of the CPU's 32-bit programs; empty if there is none. */
struct cursor narrow_system_call_instruction(void);

/* The number that the instruction which ends `before` loads for a system call, or -1. */
long system_call_number_set_by(struct cursor before);

/* The kernel's O_LARGEFILE, which the C library defines as 0. */
#define KERNEL_LARGE_FILE 0100000

#endif
