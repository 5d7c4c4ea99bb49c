/* Fibers that a timer's handler switches between, each summing numbers that it can check. */
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "check.h"

enum {
    FIBERS = 16,
    STACK = 64 << 10
};

static ucontext_t fibers[FIBERS];
static int current;

/* Its first instructions are short, so that a jump covers several. */
__attribute__((naked, noinline)) long triple(long number)
{
    __asm__("push %rdi; pause; pop %rax; pause; lea (%rax,%rax,2), %rax; ret");
}

static void sum(void)
{
    for (long i = 0;; i++)
        CHECK(triple(i) == 3 * i);
}

static void preempt(int number)
{
    (void)number;
    int from = current;
    current = (current + 1) % FIBERS;
    swapcontext(&fibers[from], &fibers[current]);
}

int main(void)
{
    for (int i = 1; i < FIBERS; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = (stack_t){.ss_sp = malloc(STACK), .ss_size = STACK};
        makecontext(&fibers[i], sum, 0);
    }
    signal(SIGALRM, preempt);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    CHECK(write(STDOUT_FILENO, "\n", 1) == 1);
    sum();
}
