/* Prints a table that lies among its code, and whose bytes would pass for a function. */
#include <stdio.h>

__asm__(".text\n"
        "table_start:\n    .cfi_startproc\n    lea table(%rip), %rax\n    ret\n    .cfi_endproc\n"
        "table:\n    .byte 0x48, 0x89, 0xf8, 0x48, 0x01, 0xf0, 0x90, 0xc3\n"
        "after_table:\n    .cfi_startproc\n    ret\n    .cfi_endproc\n");

const unsigned long *table_start(void);

int main(void)
{
    printf("%lx\n", *table_start());
}
