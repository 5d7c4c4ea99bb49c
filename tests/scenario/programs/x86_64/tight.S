/* Functions with no room to spare. */
#include "function.inc"

function marked
    endbr64
    lea 3(%rdi), %eax
    ret
end marked

function ret_is_target
    mov %edi, %eax
    test %edi, %edi
    jns 1f
    neg %eax
1:  ret
end ret_is_target

packed_function three_bytes
    mov %edi, %eax
    ret
end three_bytes

packed_function one_byte
    ret
end one_byte

packed_function another_byte
    ret
end another_byte

packed_function after_the_bytes
    lea 1(%rdi), %eax
    add %eax, %eax
    imul $1000, %eax, %eax
    imul $1000, %eax, %eax
    ret
end after_the_bytes

/* Its entry and its exit both fit, in the padding. */
function padded_byte
    ret
end padded_byte

function sentinel
    ud2
end sentinel
