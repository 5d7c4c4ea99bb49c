/* Computes for 1.5 ms and sleeps for 8, sixty times over. Prints its own CPU time in ns. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static volatile long effort;

static long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (now.tv_sec * 1000000000L) + now.tv_nsec;
}

__attribute__((noipa)) static void crunch(void)
{
    for (long end = cpu_ns() + 1500000; cpu_ns() < end;) {
        for (int i = 0; i < 20000; i++)
            effort++;
    }
}

int main(void)
{
    for (int i = 0; i < 60; i++) {
        crunch();
        usleep(8000);
    }
    printf("%ld\n", cpu_ns());
    return 0;
}
