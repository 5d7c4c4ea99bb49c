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

/* Takes its frame down and starts again, which is no loop but as many calls as the argument says. */
function itself
    save %rbx
    lea -1(%rdi), %eax
    mov %eax, %edi
    test %eax, %eax
    jz 1f
    .cfi_remember_state
    restore %rbx
    jmp itself
1:  .cfi_restore_state
    restore %rbx
    ret
end itself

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
