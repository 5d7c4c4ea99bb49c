/*
 * A program whose calls are known from its input. Each line is one of:
 *
 *   order N   order() calls price() N times, with 0 to N-1
 *   nap MS    nap() sleeps
 *   fib N     fib() recurses
 *   clerk N   as order, on a new thread that then names itself "clerk"
 *   spin MS   spin() burns CPU time
 *   keep N    keep() allocates N bytes for good
 *   abort 0
 *   exit N
 *
 * It answers each with a line. Its arguments are lines too, and then it reads no input.
 */
#define _GNU_SOURCE
#include "check.h"

#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

TRACED long price(long item)
{
    BARRIER();
    return item % 3 - 1;
}

TRACED long order(long size)
{
    long sum = 0;
    for (long item = 0; item < size; item++)
        sum += price(item);
    return sum;
}

TRACED void nap(long ms)
{
    usleep((useconds_t)ms * 1000);
    BARRIER();
}

TRACED long fib(long n)
{
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

TRACED void *clerk(void *size)
{
    order(*(long *)size);
    CHECK(pthread_setname_np(pthread_self(), "clerk") == 0);
    return NULL;
}

TRACED void spin(long ms)
{
    for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (int i = 0; i < 1000000; i++)
            BARRIER();
}

TRACED void keep(long size)
{
    static void *volatile kept;
    kept = malloc((size_t)size);
    CHECK(kept);
}

TRACED void serve(const char *line)
{
    char verb[16];
    long number = 0;
    pthread_t thread;
    CHECK(sscanf(line, "%15s %ld", verb, &number) == 2);
    if (strcmp(verb, "order") == 0)
        order(number);
    else if (strcmp(verb, "nap") == 0)
        nap(number);
    else if (strcmp(verb, "fib") == 0)
        fib(number);
    else if (strcmp(verb, "spin") == 0)
        spin(number);
    else if (strcmp(verb, "keep") == 0)
        keep(number);
    else if (strcmp(verb, "clerk") == 0)
        CHECK(!pthread_create(&thread, NULL, clerk, &number) && !pthread_join(thread, NULL));
    else if (strcmp(verb, "abort") == 0)
        abort();
    else
        exit((int)number);
    printf("done %s\n", verb);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        serve(argv[i]);
    for (char line[64]; argc == 1 && fgets(line, sizeof line, stdin);)
        serve(line);
    return 0;
}
