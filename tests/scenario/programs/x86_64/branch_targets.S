/* In each of these, control arrives somewhere inside the first five bytes. */
#include "function.inc"

function from_loop
    xor %eax, %eax
1:  add %edi, %eax
    dec %edi
    jnz 1b
    ret
end from_loop

function loop_at_entry
1:  add $2, %esi
    dec %edi
    jnz 1b
    mov %esi, %eax
    ret
end loop_at_entry

function shared_body
    xor %eax, %eax
.Lshared:
    add $7, %eax
    add %edi, %eax
    ret
end shared_body

function from_elsewhere
    mov $100, %eax
    jmp .Lshared
end from_elsewhere

function shared_unseen
    xor %eax, %eax
.Lshared_unseen:
    add $7, %eax
    add %edi, %eax
    ret
end shared_unseen

/* Decoded straight through, the data is a movabs that takes in the jump. */
function from_behind_data
    mov $100, %eax
    jmp 1f
    .byte 0x48, 0xb8
1:  {disp32} jmp .Lshared_unseen
    .byte 0xcc, 0xcc, 0xcc
end from_behind_data

function from_jump_table
    xor %eax, %eax
.Lcase_again:
    inc %eax
    xor %ecx, %ecx
    dec %edi
    setz %cl
    cmp $1, %ecx
    ja .Lcase_done
    lea .Lcases(%rip), %rdx
    movslq (%rdx, %rcx, 4), %rcx
    add %rdx, %rcx
    jmp *%rcx
.Lcase_done:
    ret
end from_jump_table

function from_label_table
    xor %eax, %eax
.Llabel_again:
    inc %eax
    xor %ecx, %ecx
    dec %edi
    setz %cl
    lea .Llabels(%rip), %rdx
    jmp *(%rdx, %rcx, 8)
.Llabel_done:
    ret
end from_label_table

function from_label_address
    xor %eax, %eax
1:  inc %eax
    lea 1b(%rip), %rdx
    lea 2f(%rip), %rcx
    dec %edi
    cmovz %rcx, %rdx
    jmp *%rdx
2:  ret
end from_label_address

function from_stored_label
    xor %eax, %eax
1:  inc %eax
#ifdef __PIE__
    lea 1b(%rip), %rdx
    mov %rdx, .Lstored(%rip)
#else
    movq $1b, .Lstored(%rip)
#endif
    dec %edi
    jz 2f
    jmp *.Lstored(%rip)
2:  ret
end from_stored_label

/* Only a word of data names the label. */
function from_label_in_data
    xor %eax, %eax
.Lnamed_in_data:
    inc %eax
    dec %edi
    jz 1f
    jmp *.Llabel_in_data(%rip)
1:  ret
end from_label_in_data

function from_label_differences
    xor %eax, %eax
.Ldifference_again:
    inc %eax
    xor %ecx, %ecx
    dec %edi
    setz %cl
    lea .Ldifferences(%rip), %rdx
    movslq (%rdx, %rcx, 4), %rcx
    lea .Ldifference_base(%rip), %rdx
    add %rdx, %rcx
    jmp *%rcx
.Ldifference_base:
    mov $-1, %eax
    ret
.Ldifference_done:
    mov %eax, %eax
    ret
end from_label_differences

/* The branch leads into the middle of an instruction. */
function over_lock_prefix
    test %edi, %edi
    jz 1f + 1
1:  lock incl (%rsi)
    mov (%rsi), %eax
    ret
end over_lock_prefix

/* As with __builtin_setjmp, it gives its callee another place to come back to. */
function from_callee
    lea 1f(%rip), %rsi
    mov %rsp, %rdx
    call return_or_jump
    mov $1, %eax
    ret
1:  mov $2, %eax
    ret
end from_callee

function return_or_jump
    test $1, %edi
    jnz 1f
    ret
1:  mov %rdx, %rsp
    jmp *%rsi
end return_or_jump

/* Calls its argument, and counts in `unwound` the exceptions that pass. */
function from_landing_pad
    .cfi_personality 0x9b, .Lpersonality
    .cfi_lsda 0x1b, .Lcall_sites
    save %rbx
    xor %eax, %eax
.Lpad:
    test %rax, %rax
    jz .Lcall
    mov %rax, %rdi
    incl unwound(%rip)
    call _Unwind_Resume@PLT
.Lcall:
    call *%rdi
.Lcall_end:
    restore %rbx
    ret
end from_landing_pad

    .section .gcc_except_table, "a"
.Lcall_sites:
    .byte 0xff, 0xff, 0x01
    .uleb128 2f - 1f
1:  .uleb128 .Lpad - from_landing_pad, .Lcall - .Lpad, 0, 0
    .uleb128 .Lcall - from_landing_pad, .Lcall_end - .Lcall, .Lpad - from_landing_pad, 0
2:

    .section .rodata
    .p2align 2
.Lcases:
    .long .Lcase_again - .Lcases, .Lcase_done - .Lcases
.Ldifferences:
    .long .Ldifference_again - .Ldifference_base, .Ldifference_done - .Ldifference_base

    .section .data.rel.ro, "aw"
    .p2align 3
.Llabels:
    .quad .Llabel_again, .Llabel_done
.Lpersonality:
    .quad __gxx_personality_v0

    .data
    .p2align 3
.Llabel_in_data:
    .quad .Lnamed_in_data
.Lstored:
    .quad 0
