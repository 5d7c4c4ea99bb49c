/* Spins until a signal lands in a stub, and then waits with that frame left lying in its stack. */
#include <signal.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

#include "check.h"

extern const char __executable_start[], etext[];
static volatile sig_atomic_t is_spinning, was_in_stub;

TRACED void work(void)
{
    BARRIER();
}

static void look(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    const char *pc = (const char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    was_in_stub = is_spinning && (pc < __executable_start || pc > etext);
    if (!was_in_stub)
        ualarm(1000, 0);
}

TRACED void wait_for_end(void)
{
    char mostly_untouched[1 << 16];
    CHECK(write(STDOUT_FILENO, "waiting\n", 8) == 8);
    CHECK(read(STDIN_FILENO, mostly_untouched, 1) == 0);
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = look, .sa_flags = SA_SIGINFO}, NULL);
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
    ualarm(1000, 0);
    for (is_spinning = 1; !was_in_stub;)
        work();
    wait_for_end();
    return 0;
}
