/*
 * Works and waits by turns, for argv[1] turns or until its input ends, and prints how long each
 * function took in ns. Another thread is blocked all along.
 */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static uint64_t computing, napping;

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

NOINLINE unsigned step(unsigned state)
{
    __asm__ volatile("" : "+r"(state));
    return state * 1664525 + 1013904223;
}

NOINLINE void compute(void)
{
    uint64_t start = now();
    for (unsigned state = 0; now() - start < 17000000;)
        for (int i = 0; i < 1000; i++)
            state = step(state);
    computing += now() - start;
}

NOINLINE void nap(void)
{
    uint64_t start = now();
    nanosleep(&(struct timespec){0, 41000000}, NULL);
    napping += now() - start;
}

NOINLINE void *listen_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

int main(int count, char **words)
{
    pthread_t thread;
    pthread_create(&thread, NULL, listen_for_ever, NULL);
    puts("ready");
    fflush(stdout);
    for (int turns = count > 1 ? atoi(words[1]) : -1; turns; turns--) {
        if (turns < 0 && poll(&(struct pollfd){0, POLLIN}, 1, 0))
            break;
        compute();
        nap();
    }
    printf("compute %llu\nnap %llu\n", (unsigned long long)computing, (unsigned long long)napping);
    return 7;
}
