/* `function` starts an aligned function; `packed_function` leaves no padding before it. */
    .section .note.GNU-stack, "", @progbits
    .text

.macro packed_function name
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro function name
    .p2align 4
    packed_function \name
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro label name
    .globl \name
\name:
.endm

.macro save register
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
.endm

.macro restore register
    pop \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
.endm
