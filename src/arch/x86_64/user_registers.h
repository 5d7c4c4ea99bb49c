/* The inside of struct registers. */
#ifndef ARCH_X86_64_USER_REGISTERS_H
#define ARCH_X86_64_USER_REGISTERS_H

#include "arch/registers.h"

#include <sys/user.h>

typedef struct user_regs_struct user_registers;

_Static_assert(sizeof(user_registers) <= sizeof(struct registers), "registers");

#define USER(registers) ((user_registers *)(registers))
#define CONST_USER(registers) ((const user_registers *)(registers))

#define NO_SYSTEM_CALL (-1ULL)

#endif
