/* A syscall(2) that takes the C library's place, and whose instruction has no room for a hook. */
__asm__(".text\n.globl syscall\n.type syscall, @function\nsyscall:\n"
        "    mov %rdi, %rax\n    mov %rsi, %rdi\n    mov %rdx, %rsi\n    mov %rcx, %rdx\n"
        "    jmp only_a_call\n.size syscall, . - syscall\n"
        ".type only_a_call, @function\nonly_a_call:\n    syscall\n    ret\n"
        ".size only_a_call, . - only_a_call\n");
