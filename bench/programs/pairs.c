/* Calls one function and then another, argv[1] times in all, among argv[2] threads. */
#include <pthread.h>

#include "check.h"

static long pairs;

/*
 * Each function begins as most do, with a push. With -DNO_OP it begins with a no-op of five bytes,
 * where Linux 6.18 and later can make a uprobe without a trap.
 */
#ifdef NO_OP
#define BODY(kind) __asm__ volatile(".byte 0x0f, 0x1f, 0x44, 0, 0" : : "r"(kind))
#else
#define BODY(kind) __asm__ volatile("mov %0, %%ebx; inc %%ebx" : : "r"(kind) : "rbx")
#endif

TRACED void first(unsigned kind)
{
    BODY(kind);
}

TRACED void second(unsigned kind)
{
    BODY(kind);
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
