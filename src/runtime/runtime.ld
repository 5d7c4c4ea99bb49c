/* One run of bytes that works at any address: nothing to relocate, and nothing to write to. */
SECTIONS
{
    . = 0;
    .text : { KEEP(*(.text.first)) *(.text .text.*) *(.rodata .rodata.*) }
    .writable : { *(.data .data.* .bss .bss.* .got .got.*) }
    /DISCARD/ : { *(.eh_frame .note.* .comment) }
}
ASSERT(SIZEOF(.writable) == 0, "the runtime cannot have variables, or tables of pointers")
