/* Data among the instructions, and conventions that no compiler has. */
#include "function.inc"

/* The table is inside the symbol, and decodes as returns, calls and padding. */
function table_inside
    lea 1f(%rip), %rax
    ret
1:  .byte 0x48, 0x89, 0xc7, 0x31, 0xc0, 0xc3, 0xe8, 0, 0, 0, 0, 0xc3, 0x90, 0x90, 0x90, 0x90
end table_inside

/* Its `ret` is a branch target, and what follows looks just like the padding that it needs. */
function table_after
    lea 2f(%rip), %rax
    test %edi, %edi
    jz 1f
    inc %rax
1:  ret
end table_after
2:  .fill 8, 1, 0x90
    .fill 8, 1, 0xcc

/* Finds its string by calling over it. */
function string_inside
    call 1f
    .asciz "\303\303\303\303\303\303 inside"
1:  pop %rax
    ret
end string_inside

/* Takes %r10, and answers in the carry flag. */
function is_odd
    bt $0, %r10
    ret
end is_odd

/* Pops its own argument. */
function pops_argument
    mov 8(%rsp), %rax
    ret $8
end pops_argument

function returns_by_jump
    pop %rcx
    lea 1(%rax), %rax
    jmp *%rcx
end returns_by_jump

/* Gives its argument + 1 if that is odd, else + 2. */
function odd_conventions
    mov %rdi, %r10
    call is_odd
    sbb $-1, %rdi
    push %rdi
    .cfi_adjust_cfa_offset 8
    call pops_argument
    .cfi_adjust_cfa_offset -8
    call returns_by_jump
    ret
end odd_conventions
    .p2align 4
