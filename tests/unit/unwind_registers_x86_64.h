#ifndef TESTS_UNWIND_REGISTERS_X86_64_H
#define TESTS_UNWIND_REGISTERS_X86_64_H

#include "arch/unwind.h"

/* Those that unwinding starts from. The pc is that of the first instruction here. */
static inline __attribute__((always_inline)) void capture_registers(uint64_t *registers)
{
    __asm__ volatile("0: mov %%rsp, %0; mov %%rbp, %1; mov %%rbx, %2; lea 0b(%%rip), %3"
                     : "=m"(registers[UNWIND_SP]), "=m"(registers[UNWIND_FP]),
                       "=m"(registers[UNWIND_RBX]), "=a"(registers[UNWIND_PC]));
}

#endif
