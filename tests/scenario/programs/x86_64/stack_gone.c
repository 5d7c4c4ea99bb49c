/* A fiber allocates on what is left of another's stack, with every signal blocked. */
#include "check.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    HALF = 64 << 10
};

void *volatile block;

TRACED static void allocate(void)
{
    free(block = malloc(8));
    BARRIER();
}

TRACED static void deep(void)
{
    volatile char room[HALF + HALF / 2];
    room[0] = 0;
    allocate();
    room[1] = room[0];
}

TRACED static void fiber(int is_first)
{
    __asm__ volatile(".cfi_undefined rip");
    for (int i = 0; i < 3; i++)
        is_first ? deep() : allocate();
    BARRIER();
}

static void run(char *stack, size_t size, int is_first)
{
    ucontext_t own, other;
    getcontext(&other);
    other.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    other.uc_link = &own;
    makecontext(&other, (void (*)(void))fiber, 1, is_first);
    CHECK(swapcontext(&own, &other) == 0);
}

int main(void)
{
    signal(SIGSEGV, _Exit);
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    free(block = malloc(8));
    char *stack = mmap(NULL, 2 * HALF, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    run(stack, 2 * HALF, 1);
    CHECK(munmap(stack + HALF, HALF) == 0);
    run(stack, HALF, 0);
    /* The kernel forgets the handler at a fault that is blocked. */
    CHECK(signal(SIGSEGV, SIG_DFL) == _Exit);
    return 0;
}
