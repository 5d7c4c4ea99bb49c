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

/* Assembly that puts back the mask and registers of a trampoline_frame, and leaves its PC. */
#define POP_TRAMPOLINE_FRAME                                            \
    "    mov eax, 14\n" /* rt_sigprocmask(SIG_SETMASK, rsp, NULL, 8) */ \
    "    mov edi, 2\n"                                                  \
    "    mov rsi, rsp\n"                                                \
    "    xor edx, edx\n"                                                \
    "    mov r10d, 8\n"                                                 \
    "    syscall\n"                                                     \
    "    pop rax\n"                                                     \
    "    .irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"        \
    "    pop \\name\n"                                                  \
    "    .endr\n"                                                       \
    "    popfq\n"

#endif
