/* Allocates under a fast timer once a byte arrives, and prints how often. */
#include "kept.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static volatile int ticks;

static void tick(int number)
{
    (void)number;
    ticks++;
}

TRACED static long churn(void)
{
    long rounds = 0;
    for (; ticks < 1500; rounds++)
        free(kept(realloc(kept(malloc(10)), 100)));
    return rounds;
}

int main(void)
{
    char line[1];
    void *earlier = kept(malloc(1));
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, line, 1) == 1);
    free(earlier);
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    long rounds = churn();
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", rounds);
    return 0;
}
