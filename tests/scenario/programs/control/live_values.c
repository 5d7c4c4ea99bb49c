/* What optimising compilers keep where a careless probe would clobber it. */
#include <errno.h>
#include <pthread.h>

#include "check.h"

static volatile long inputs[10] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};

/* Its callers know which registers it leaves alone, so it must not be TRACED. */
static __attribute__((noinline)) long known_leaf(long value)
{
    return value * 3 + inputs[0];
}

TRACED long crowded(long value)
{
    long a = inputs[0], b = inputs[1], c = inputs[2], d = inputs[3], e = inputs[4];
    long f = inputs[5], g = inputs[6], h = inputs[7], i = inputs[8], j = inputs[9];
    value = known_leaf(value);
    return ((((value ^ a) * b + c) * d ^ e) * f + g) * h + i * (j ^ value);
}

TRACED long red_zone_leaf(long value)
{
    volatile long locals[12];
    for (int i = 0; i < 12; i++)
        locals[i] = value + i;
    return locals[0] + locals[5] + locals[11];
}

TRACED void first_in_thread(void)
{
    inputs[0] = 1;
}

static void *keep_errno(void *unused)
{
    errno = EDOM;
    first_in_thread();
    CHECK(errno == EDOM);
    return unused;
}

int main(void)
{
    for (long i = 0; i < 10; i++) {
        long value = i * 3 + 1;
        CHECK(crowded(i) == ((((value ^ 1) * 2 + 3) * 4 ^ 5) * 6 + 7) * 8 + 9 * (10 ^ value));
        CHECK(red_zone_leaf(i) == 3 * i + 16);
    }
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, keep_errno, NULL) == 0 && pthread_join(thread, NULL) == 0);
    return 0;
}
