/* Each function has a part of the report to itself. An argument names a way to end badly. */
#include "kept.h"

#include <signal.h>
#include <stdint.h>
#include <string.h>

TRACED static void *xmalloc(size_t size)
{
    return kept(malloc(size));
}

TRACED static void *grab(size_t size)
{
    return kept(malloc(size));
}

__attribute__((constructor)) TRACED static void before_main(void)
{
    kept(malloc(77));
}

TRACED static void make_peak(void)
{
    void *blocks[4];
    for (int i = 0; i < 4; i++)
        blocks[i] = xmalloc(2 << 20);
    for (int i = 0; i < 4; i++)
        free(blocks[i]);
}

TRACED static void churn(void)
{
    for (int i = 0; i < 1000; i++)
        free(kept(calloc(100, 1 + i % 50)));
}

TRACED static void leak(void)
{
    for (int i = 0; i < 10; i++)
        kept(grab(1000));
}

TRACED static void fail_and_shrink(void)
{
    volatile size_t too_much = SIZE_MAX / 4;
    CHECK(!kept(malloc(too_much)));
    void *block = kept(malloc(50));
    CHECK(!kept(realloc(kept(block), too_much)));
    free(kept(realloc(block, 0)));
}

TRACED static void free_twice(void)
{
    void *block = kept(malloc(24));
    free(kept(block));
    free(kept(block));
    BARRIER();
}

TRACED static void free_stranger(void)
{
    static _Alignas(16) char bytes[64];
    free(kept(bytes + 16));
    BARRIER();
}

int main(int argc, char **argv)
{
    make_peak();
    churn();
    leak();
    fail_and_shrink();
    const char *end = argc > 1 ? argv[1] : "";
    if (strcmp(end, "twice") == 0)
        free_twice();
    if (strcmp(end, "stranger") == 0)
        free_stranger();
    if (strcmp(end, "kill") == 0)
        raise(SIGKILL);
    return 0;
}
