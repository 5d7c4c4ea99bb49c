/* Between them, these need each kind of stub. */
#include "function.inc"

function stepped
    save %rbx
    lea leaf(%rip), %rsi
    pushf
    .cfi_adjust_cfa_offset 8
    orl $0x100, (%rsp)
    popf
    .cfi_adjust_cfa_offset -8
    call framed
label stepped_return
    restore %rbx
    ret
end stepped

function framed
    save %rbx
    save %rbp
    call begins_with_call
    mov %eax, %edi
    call begins_with_indirect_call
    mov %eax, %edi
    call branches
    restore %rbp
    restore %rbx
    ret
end framed

function begins_with_call
    call leaf
    ret
end begins_with_call

function begins_with_indirect_call
    call *%rsi
    ret
end begins_with_indirect_call

function branches
    test %edi, %edi
    jnz leaf
    ret
end branches

/* Only a hop fits here. */
function leaf
    mov %edi, %eax
label in_leaf
    add $6, %eax
    ret
end leaf
    .fill 32, 1, 0x90
