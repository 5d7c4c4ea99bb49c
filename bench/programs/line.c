/* Runs one line argv[1] times, with two integers and a pointer in scope, and prints the ns of
 * each. */
#include "check.h"

#include <time.h>

struct item {
    long key;
    long weight;
};

volatile long sink;

/* The kernel emulates a lone no-op, which makes a uprobe on it as cheap as one can be. */
TRACED static void step(long index, int size, const struct item *item)
{
    sink = index;
    __asm__ volatile("nop" : : "r"(index), "r"(size), "r"(item) : "memory");
    sink = size + item->key;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    struct item *item = calloc(1, sizeof *item);
    long hits = atol(argv[1]);
    double start = now();
    for (long i = hits; i > 0; i--)
        step(i, (int)i & 255, item);
    printf("%f\n", (now() - start) / (double)hits);
    free(item);
    return 0;
}
