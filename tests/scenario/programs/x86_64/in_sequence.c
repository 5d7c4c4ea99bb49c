/*
 * Waits in a restartable sequence, which the kernel must abort before it forgets the sequence.
 * Ends with stdin, which it looks at after each abort.
 */
#include <poll.h>
#include <sys/prctl.h>
#include <sys/rseq.h>
#include <unistd.h>

#include "check.h"

TRACED void work(void)
{
    BARRIER();
}

static int was_aborted(struct rseq *area)
{
    __asm__ goto(".pushsection .data; .balign 32\n"
                 "0: .long 0, 0; .quad 1f, 2f - 1f, 3f\n"
                 ".popsection\n"
                 "   lea 0b(%%rip), %%rax; mov $100000000, %%ecx; mov %%rax, %0\n"
                 "1: cmpq $0, %0; je %l[forgotten]; dec %%ecx; jnz 1b\n"
                 "2: jmp 3f\n"
                 "   .long %c1\n"
                 "3:"
                 :
                 : "m"(area->rseq_cs), "i"(RSEQ_SIG)
                 : "rax", "rcx", "cc", "memory"
                 : forgotten);
    return 1;
forgotten:
    return 0;
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    CHECK(__rseq_size > 0 && write(STDOUT_FILENO, "ready\n", 6) == 6);
    struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
    while (!poll(&(struct pollfd){.events = POLLIN}, 1, 0))
        CHECK(was_aborted(area));
    work();
    return 0;
}
