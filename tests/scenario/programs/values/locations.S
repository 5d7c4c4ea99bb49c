/* main calls f(-7, 5, words). Its variables come from locations.h, as LOCATION(name, bytes). */
    .text
    .globl main
main:
    mov $-7, %rdi
    mov $5, %rsi
    lea words(%rip), %rdx
    movq (%rdx), %xmm0
    call f
    xor %eax, %eax
    ret
    .size main, . - main
    .type main, @function
    .type f, @function
f:
    .cfi_startproc
    .fill 8, 1, 0x90 /* nop */
    ret
    .cfi_endproc
.Lend:
    .size f, . - f

    .data
words:
    .double -2.75
    .quad 0x8899aabbccddeeff

    .section .debug_abbrev
    .byte 1, 0x11, 1, 0x03, 0x08, 0x13, 0x0b, 0x11, 0x01, 0x12, 0x01, 0, 0 /* the unit */
    .byte 2, 0x24, 0, 0x03, 0x08, 0x0b, 0x0b, 0x3e, 0x0b, 0, 0             /* a base type */
    .byte 3, 0x2e, 1, 0x03, 0x08, 0x11, 0x01, 0x12, 0x01, 0, 0             /* the function */
    .byte 4, 0x34, 0, 0x03, 0x08, 0x49, 0x13, 0x02, 0x18, 0, 0             /* a variable */
    .byte 5, 0x2e, 0, 0x03, 0x08, 0x20, 0x0b, 0, 0                         /* an inline function */
    .byte 6, 0x1d, 0, 0x31, 0x13, 0x11, 0x01, 0x12, 0x0b, 0x52, 0x0b, 0, 0 /* its copy */
    .byte 0

#define TYPE(name, size, encoding) .L##name = . - .Lunit; .byte 2; .asciz #name; .byte size, encoding
#define LOCATION(name, ...) .byte 4; .asciz #name; .long .Ls64; .uleb128 2f - 1f; 1: .byte __VA_ARGS__; 2:

    .section .debug_info
.Lunit:
    .long .Lunit_end - . - 4
    .short 5
    .byte 1, 8
    .long 0
    .byte 1
    .asciz "locations.c"
    .byte 0x1d
    .quad f, .Lend
    TYPE(s64, 8, 5)
    TYPE(u64, 8, 7)
    TYPE(s32, 4, 5)
    TYPE(u32, 4, 7)
    TYPE(s8, 1, 5)
    TYPE(f64, 8, 4)
    TYPE(f32, 4, 4)
.Linlined = . - .Lunit
    .byte 5
    .asciz "inlined"
    .byte 1
    .byte 3
    .asciz "f"
    .quad f, .Lend
#include "locations.h"
    .byte 6
    .long .Linlined
    .quad f + 2
    .byte 3, 2 /* its size, and the offset of its entry */
    .byte 0, 0
.Lunit_end:

    .section .note.GNU-stack, "", @progbits
