/* Runs the machine code of arch/filter.h with given values in all the general registers. */
#ifndef TESTS_RUN_FILTER_X86_64_H
#define TESTS_RUN_FILTER_X86_64_H

#include "arch/emit.h"

/* By DWARF number, with the stack pointer. The word that this points to is overwritten. */
bool call_with_registers(const void *code, const uint64_t *registers);

__asm__(".pushsection .text\n"
        "call_with_registers:\n"
        "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, own_stack(%rip); mov %rdi, code_to_call(%rip)\n"
        "mov 0(%rsi), %rax; mov 8(%rsi), %rdx; mov 16(%rsi), %rcx; mov 24(%rsi), %rbx\n"
        "mov 40(%rsi), %rdi; mov 48(%rsi), %rbp; mov 56(%rsi), %rsp; add $8, %rsp\n"
        "mov 64(%rsi), %r8; mov 72(%rsi), %r9; mov 80(%rsi), %r10; mov 88(%rsi), %r11\n"
        "mov 96(%rsi), %r12; mov 104(%rsi), %r13; mov 112(%rsi), %r14; mov 120(%rsi), %r15\n"
        "mov 32(%rsi), %rsi\n"
        "call *code_to_call(%rip)\n"
        "mov own_stack(%rip), %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n"
        ".lcomm own_stack, 8\n"
        ".lcomm code_to_call, 8\n"
        ".popsection");

/* After a filter, makes a function that gives whether it skipped the routine call. */
static inline void finish_filter(struct buffer *code)
{
    const uint8_t in_place_of_call[ROUTINE_CALL_SIZE] = {0x31, 0xc0, 0xc3}; /* xor eax, eax; ret */
    const uint8_t after_call[] = {0xb8, 1, 0, 0, 0, 0xc3};                  /* mov eax, 1; ret */
    buffer_append(code, in_place_of_call, sizeof in_place_of_call);
    buffer_append(code, after_call, sizeof after_call);
}

#endif
