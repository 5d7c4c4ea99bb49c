/* Runs code before main and after it, and in a library that does the same. */
#include "check.h"

int twice(int);

static int stage;

TRACED static void earliest(void)
{
    CHECK(stage++ == 0);
}

__attribute__((used, section(".preinit_array"))) static void (*const preinit)(void) = earliest;

TRACED __attribute__((constructor)) static void before_main(void)
{
    CHECK(stage++ == 1);
}

TRACED __attribute__((destructor)) static void after_main(void)
{
    printf("stage %d\n", stage);
    BARRIER();
}

int main(void)
{
    CHECK(stage++ == 2 && twice(4) == 8);
    return 0;
}
