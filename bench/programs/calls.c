/* Calls an empty function argv[1] times in each of argv[2] threads. With -DCLOCK, reads the clock.
 */
#include <pthread.h>

#include "check.h"

static long calls;

/* The no-op gives every tracer the five bytes that it needs. */
TRACED void empty(void)
{
    __asm__ volatile(".byte 0x0f, 0x1f, 0x44, 0, 0");
}

static void *call_all(void *unused)
{
    for (long i = calls; i > 0; i--) {
#ifdef CLOCK
        __asm__ volatile("rdtsc; rdtsc" ::: "rax", "rdx");
#else
        empty();
#endif
    }
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    calls = atol(argv[1]);
    int count = atoi(argv[2]);
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, call_all, NULL) == 0);
    for (int i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    return 0;
}
