#include "function.inc"

/* Changes nothing, and has room for a probe anywhere. */
function bystander
    .rept 4
    lea 0x100(%rax), %rax
    lea -0x100(%rax), %rax
    .endr
    ret
end bystander

.macro each_register action
    .set index, 0
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    \action \register
    .set index, index + 1
    .endr
.endm

.macro load register
    mov before + 8 * index(%rip), %\register
.endm

.macro store register
    mov %\register, after + 8 * index(%rip)
.endm

/* The layout of `struct state`. */
.set FLAGS, 120
.set RED_ZONE, 128
.set VECTORS, 256

/* Calls `callee` in the state `before`, on the given stack, and keeps the outcome in `after`. */
function call_in_state
    .irp register, rbx, rbp, r12, r13, r14, r15
    save %\register
    .endr
    mov %rsp, own_stack(%rip)
    mov %rdi, %rsp
    .cfi_remember_state
    .cfi_undefined %rip
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movdqu before + VECTORS + 16 * \n(%rip), %xmm\n
    .endr
    push before + FLAGS(%rip)
    popf
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    mov before + RED_ZONE + 8 * \n(%rip), %rax
    mov %rax, -136 + 8 * \n(%rsp)
    .endr
    each_register load
    call *callee(%rip)
    each_register store
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    mov -136 + 8 * \n(%rsp), %rax
    mov %rax, after + RED_ZONE + 8 * \n(%rip)
    movdqu %xmm\n, after + VECTORS + 16 * \n(%rip)
    .endr
    pushf
    pop after + FLAGS(%rip)
    cld
    mov own_stack(%rip), %rsp
    .cfi_restore_state
    .irp register, r15, r14, r13, r12, rbp, rbx
    restore %\register
    .endr
    ret
end call_in_state

/* The jump is at offset 2. */
function is_less
    cmp %esi, %edi
    jl 1f
    mov $0, %eax
    ret
1:  mov $1, %eax
    ret
end is_less

    .lcomm own_stack, 8
