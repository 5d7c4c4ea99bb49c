/*
 * A 10 kHz timer interrupts traced code with a traced handler, until it has ticked argv[1] times or
 * the code has run argv[2] rounds. Writes both numbers to stderr.
 */
#include <signal.h>
#include <sys/time.h>

#include "check.h"

static volatile long ticks, wanted_ticks;

static void set_timer(long microseconds)
{
    struct timeval period = {.tv_usec = microseconds};
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL) == 0);
}

TRACED long inner(long value)
{
    BARRIER();
    return value + 1;
}

TRACED long outer(long value)
{
    return inner(value) * 2;
}

TRACED void on_tick(int number)
{
    (void)number;
    ticks = inner(ticks);
    if (ticks == wanted_ticks)
        set_timer(0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    wanted_ticks = atol(argv[1]);
    long rounds = 0, most_rounds = atol(argv[2]);
    signal(SIGALRM, on_tick);
    set_timer(100);
    for (; ticks < wanted_ticks && rounds < most_rounds; rounds++)
        CHECK(outer(rounds) == 2 * rounds + 2);
    while (!ticks)
        ;
    signal(SIGALRM, SIG_IGN);
    fprintf(stderr, "ticks=%ld rounds=%ld\n", ticks, rounds);
    return 0;
}
