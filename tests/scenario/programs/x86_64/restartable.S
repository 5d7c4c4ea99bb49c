#include "function.inc"

/* With its second argument, it spins in a restartable sequence until the kernel aborts that. */
function commit
    lea .Ldescriptor(%rip), %rax
    mov %rax, (%rdi)
label sequence
    test %esi, %esi
    jnz sequence
    incl (%rdx)
.Lsequence_end:
    xor %eax, %eax
    ret
    /* The signature, as a nop. */
    .byte 0x0f, 0x1f, 0x05
    .long 0x53053053
.Labort:
    mov $-1, %eax
    ret
end commit
    .fill 16, 1, 0x90

/* The same, with the handler in a section of its own, as librseq has it. */
function commit_apart
    lea .Ldescriptor_apart(%rip), %rax
    mov %rax, (%rdi)
.Lstart:
    test %esi, %esi
    jnz .Lstart
    incl (%rdx)
.Lend:
    xor %eax, %eax
    ret
.Laborted:
    mov $-1, %eax
    ret
end commit_apart

    .section __rseq_failure, "ax"
    .byte 0x0f, 0xb9, 0x3d
    .long 0x53053053
.Labort_apart:
    jmp .Laborted

#ifndef DESCRIPTORS
#define DESCRIPTORS __rseq_cs
#endif
    .section DESCRIPTORS, "aw"
    .p2align 5
.Ldescriptor:
    .quad 0, sequence, .Lsequence_end - sequence, .Labort
.Ldescriptor_apart:
    .quad 0, .Lstart, .Lend - .Lstart, .Labort_apart
