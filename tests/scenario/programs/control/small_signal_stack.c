/* Runs a handler on an alternate stack that has only a little more room than the kernel needs. */
#include <signal.h>
#include <sys/mman.h>

#include "check.h"

enum {
    PAGE = 4096,
    SIZE = 16 * PAGE,
    ROOM = 512
};

static char *volatile handler_frame;
static volatile int handled;

TRACED void in_handler(void)
{
    handled++;
}

TRACED void on_signal(int number)
{
    (void)number;
    handler_frame = __builtin_frame_address(0);
    in_handler();
    BARRIER();
}

TRACED void interrupted(void)
{
    CHECK(raise(SIGUSR1) == 0);
}

static void raise_on(void *memory)
{
    char *top = (char *)memory + SIZE;
    CHECK(sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIZE}, NULL) == 0);
    interrupted();

    /* Now that the size of a signal frame is known, move the top down towards the guard page. */
    char *bottom = (char *)memory + PAGE;
    size_t size = (top - handler_frame + ROOM + 63) & ~63;
    CHECK(mprotect(memory, PAGE, PROT_NONE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = PAGE + size}, NULL) == 0);
    for (int i = 0; i < 4; i++)
        interrupted();
    CHECK(handled == 5 && handler_frame > bottom && handler_frame < bottom + ROOM + 64);
}

int main(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise_on(mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    return 0;
}
