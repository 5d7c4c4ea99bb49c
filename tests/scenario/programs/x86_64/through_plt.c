/* With the trap flag, a handler calls `target` at each instruction of two calls through the PLT. */
#include <signal.h>
#include <unistd.h>

#include "check.h"

static volatile sig_atomic_t stepping, finished;

TRACED void target(void)
{
    BARRIER();
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    (void)info;
    *flags = finished ? *flags & ~0x100 : *flags | 0x100;
    if (number == SIGTRAP && stepping)
        target();
}

/* The first goes through the loader. */
TRACED void caller(void)
{
    stepping = 1;
    CHECK(getppid() == getppid());
    stepping = 0;
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    caller();
    finished = 1;
    return 0;
}
