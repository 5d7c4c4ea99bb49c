/* Calls one function and then another, argv[1] times in all, among argv[2] threads. */
#include <pthread.h>

#include "check.h"

static long pairs;

/* The no-ops give every tracer the five bytes that it needs. */
TRACED void first(unsigned kind)
{
    __asm__ volatile(".byte 0x0f, 0x1f, 0x44, 0, 0" : : "r"(kind));
}

TRACED void second(unsigned kind)
{
    __asm__ volatile(".byte 0x0f, 0x1f, 0x44, 0, 0" : : "r"(kind));
}

static void *call_all(void *unused)
{
    for (long i = pairs; i > 0; i--) {
        first(i & 15);
        second(i & 15);
    }
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int count = atoi(argv[2]);
    pairs = atol(argv[1]) / count;
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, call_all, NULL) == 0);
    for (int i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    return 0;
}
