/* From a line of input until the next, faults in an instruction that a probe displaces. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>

#include "check.h"

int load_first(int *), recovery(void);

static void on_fault(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    CHECK(registers[REG_RIP] == (greg_t)load_first);
    registers[REG_RIP] = (greg_t)recovery;
}

int main(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    setlinebuf(stdout);
    for (puts("ready"); getchar() != EOF; puts("ready")) {
        puts("faulting");
        while (!poll(&(struct pollfd){.events = POLLIN}, 1, 0))
            for (int i = 0; i < 100; i++)
                CHECK(load_first(NULL) == -1);
        getchar();
    }
    return 0;
}
