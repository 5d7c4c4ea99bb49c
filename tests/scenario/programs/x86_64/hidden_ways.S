/* Control arrives inside the first five bytes of a function, by ways that are hard to see. */
#include "function.inc"

/* Counts its argument down through a table whose second entry is `hole`. */
.macro with_table name, hole
function \name
    xor %eax, %eax
1:  inc %eax
    xor %ecx, %ecx
    dec %edi
    setnz %cl
    lea 3f(%rip), %rdx
    movslq (%rdx, %rcx, 8), %rcx
    add %rdx, %rcx
    jmp *%rcx
2:  ret
end \name
    .section .rodata
    .p2align 2
3:  .long 2b - 3b, \hole, 1b - 3b
    .text
.endm

with_table past_zero, 0
with_table past_rubbish, 0x7fffffff

.macro shared name
function \name
    xor %eax, %eax
.Linside_\name:
    add $7, %eax
    add %edi, %eax
    ret
end \name
.endm

shared called_inside
shared jumped_inside

/* Decoded straight through, the data is a movabs that takes in the instruction after it. */
function call_behind_data
    mov $100, %eax
    jmp 1f
    .byte 0x48, 0xb8
1:  call .Linside_called_inside
    nop
    nop
    nop
    ret
end call_behind_data

function label_behind_data
    mov $100, %eax
    lea 1f(%rip), %rcx
    jmp *%rcx
    .byte 0x48, 0xb8
1:  {disp32} jmp .Linside_jumped_inside
    .byte 0xcc, 0xcc, 0xcc
end label_behind_data
