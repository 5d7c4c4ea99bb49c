/* Each of these begins or ends with an instruction that cannot simply be copied elsewhere. */
#include "function.inc"

function relative_load
    mov word(%rip), %eax
    ret
end relative_load

/* The immediate comes after the displacement. */
function relative_store
    movl $1234, word(%rip)
    ret
end relative_store

function relative_vector
    pshufd $0xe1, vector(%rip), %xmm0
    movd %xmm0, %eax
    ret
end relative_vector

function relative_address
    lea word(%rip), %rax
    ret
end relative_address

function short_branch
    test %edi, %edi
    js 1f
    mov $1, %eax
    ret
1:  mov $2, %eax
    ret
end short_branch

/* These two take their fourth argument, which is in %rcx. */
function with_loop
    loop 1f
    mov $1, %eax
    ret
1:  mov %ecx, %eax
    add $100, %eax
    ret
end with_loop

function with_jrcxz
    jrcxz 1f
    mov $1, %eax
    ret
1:  mov $2, %eax
    ret
end with_jrcxz

function return_address
    mov (%rsp), %rax
    ret
end return_address

/* Each of the next four gives how far its callee's return address is from the proper one. */
.macro calls name, operand:vararg
function \name
    call \operand
1:  lea 1b(%rip), %rdx
    sub %rdx, %rax
    ret
end \name
.endm

calls direct_call, return_address
calls register_call, *%rdi
calls memory_call, *.Lpointer(%rip)

function stack_call
    save %rdi
    call *(%rsp)
1:  lea 1b(%rip), %rdx
    sub %rdx, %rax
    restore %rdi
    ret
end stack_call

/* The instruction leaves its own end in %rcx. */
function system_call
1:  mov %edi, %eax
    syscall
2:  lea 1b(%rip), %rdx
    sub %rdx, %rcx
    lea 1b - 2b(%rax, %rcx), %rax
    ret
end system_call

    .data
    .p2align 4
vector:
    .long 1, 2, 3, 4
.Lpointer:
    .quad return_address
label word
    .long 0
