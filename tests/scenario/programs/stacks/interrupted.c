/* A timer lands in the vDSO, the PLT and probed code, and its handler calls `target`. */
#include "check.h"

#include <signal.h>
#include <sys/time.h>
#include <time.h>

static volatile int ticks;

TRACED void target(void)
{
    BARRIER();
}

TRACED int probed(int number)
{
    return number * 3 + 1;
}

static void handler(int number)
{
    (void)number;
    target();
    ticks++;
}

TRACED static void spin(void)
{
    struct timespec now;
    while (ticks < 1500) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        probed(ticks);
    }
}

int main(void)
{
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    spin();
    signal(SIGALRM, SIG_IGN);
    return 0;
}
