/* Instructions that fault, close enough to an entry or an exit to be displaced. */
#include "function.inc"

function load_first
    mov (%rdi), %eax
    inc %eax
    inc %eax
    ret
end load_first

function load_last
    mov $5, %eax
    mov $6, %edx
    add %edx, %eax
    add (%rdi), %eax
    ret
end load_last

function divide
    mov %edi, %eax
    cltd
    idiv %esi
    ret
end divide

function illegal
    xor %eax, %eax
    ud2
    inc %eax
    ret
end illegal

/* Where a handler sends a faulting function, as a JVM's does for a null pointer. */
function recovery
    mov $-1, %eax
    ret
end recovery
