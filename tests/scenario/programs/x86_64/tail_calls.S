#include "function.inc"

function target
    lea 1(%rdi), %eax
    ret
end target

function direct
    add $10, %edi
    jmp target
end direct

/* Calls on only for odd arguments. */
function conditional
    test $1, %dil
    jnz target
    xor %eax, %eax
    ret
end conditional

function indirect
    jmp *%rsi
end indirect

function through_plt
    jmp answer@PLT
end through_plt

function through_got
    jmp *answer@GOTPCREL(%rip)
end through_got

/* These two call each other until the argument is used up. */
function ping
    dec %rdi
    jmp pong
end ping

function pong
    dec %rdi
    jnz ping
    mov $7, %eax
    ret
end pong
