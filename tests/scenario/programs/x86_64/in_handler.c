/* Waits for a line in the handler of a fault three bytes into `divide`, and then returns there. */
#include <signal.h>
#include <sys/prctl.h>

#include "check.h"

int divide(int, int);

static void on_fault(int number, siginfo_t *info, void *context)
{
    char line[8];
    (void)number, (void)info;
    CHECK(puts("ready") >= 0 && fgets(line, sizeof line, stdin));
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RSI] = 2;
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    setlinebuf(stdout);
    sigaction(SIGFPE, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    CHECK(divide(14, 0) == 7 && divide(15, 5) == 3);
    puts("done");
    CHECK(getchar() == EOF);
    return 0;
}
