/* Calls the function that argv[1] names ten times, and prints each result and errno after it. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

#include "check.h"

struct pair {
    long first, second;
};

static int runs;
static volatile int signals[NSIG];

TRACED int plain(int value)
{
    runs++;
    return value;
}

TRACED int onward(int value)
{
    return plain(value);
}

TRACED double real(int value)
{
    runs++;
    return value;
}

TRACED float short_real(int value)
{
    runs++;
    return (float)value;
}

TRACED struct pair both(int value)
{
    runs++;
    return (struct pair){value, value};
}

TRACED void in_handler(int number)
{
    signals[number]++;
}

static double call(const char *name, int value)
{
    return strcmp(name, "onward") == 0       ? onward(value)
           : strcmp(name, "real") == 0       ? real(value)
           : strcmp(name, "short_real") == 0 ? short_real(value)
           : strcmp(name, "both") == 0       ? (double)both(value).second
                                             : plain(value);
}

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* With argv[2], it makes so many calls under a timer, and prints only the totals. */
int main(int argc, char **argv)
{
    const int numbers[] = {SIGALRM, SIGUSR1, SIGUSR2};
    for (int i = 0; i < 3; i++)
        sigaction(numbers[i], &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_RESTART},
                  NULL);
    if (argc > 2)
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 150}, {0, 150}}, NULL);
    long sum = 0, quickest = 1000000000;
    for (int i = 0; i < (argc > 2 ? atoi(argv[2]) : 10); i++) {
        long start = now_ns();
        errno = 0;
        double result = call(argv[1], i);
        int error = errno;
        long took = now_ns() - start;
        quickest = took < quickest ? took : quickest;
        sum += (long)result;
        if (argc == 2)
            printf("%g:%d ", result, error);
    }
    printf("\nruns=%d sum=%ld quickest=%ld ticks=%d usr1=%d usr2=%d\n", runs, sum, quickest,
           signals[SIGALRM], signals[SIGUSR1], signals[SIGUSR2]);
    return 0;
}
