/*
 * Calls a function argv[1] times in all, among argv[2] threads, with argv[3] different arguments.
 * Prints its own CPU time in seconds.
 */
#include <pthread.h>
#include <time.h>

#include "check.h"

static long calls;
static unsigned keys;

TRACED void take(unsigned key)
{
    __asm__ volatile(".byte 0x0f, 0x1f, 0x44, 0, 0" : : "r"(key));
}

static void *call_all(void *unused)
{
    for (long i = calls; i > 0; i--)
        take((unsigned)i & (keys - 1));
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    int count = atoi(argv[2]);
    calls = atol(argv[1]) / count;
    keys = (unsigned)atoi(argv[3]);
    CHECK(keys && !(keys & (keys - 1)));
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, call_all, NULL) == 0);
    for (int i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    printf("%ld.%09ld\n", (long)used.tv_sec, used.tv_nsec);
    return 0;
}
