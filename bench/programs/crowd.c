/*
 * A process of 100 threads, of which 99 sleep. The other spins; at each SIGUSR1 it prints the
 * longest time, in ms, for which it was off its CPU other than by being preempted.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t is_asked;

static void ask(int signal)
{
    is_asked = signal;
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static long stops(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

int main(void)
{
    pthread_t thread;
    for (int i = 1; i < 100; i++)
        pthread_create(&thread, NULL, sleep_for_ever, NULL);
    signal(SIGUSR1, ask);
    puts("ready");
    fflush(stdout);
    double longest = 0, earlier = now(), before = earlier;
    for (long seen = stops();;) {
        long count = stops();
        double time = now();
        /* The stop may have come just before `before` was read. */
        if (count != seen && time - earlier > longest)
            longest = time - earlier;
        seen = count;
        earlier = before;
        before = time;
        if (is_asked) {
            printf("%f\n", longest);
            fflush(stdout);
            longest = is_asked = 0;
            seen = stops();
        }
    }
}
