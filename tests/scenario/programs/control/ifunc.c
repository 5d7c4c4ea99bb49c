/* Calls an indirect function of its own, and memmove, as many times as argv[1] says. */
#include <string.h>

#include "check.h"

static volatile int prefer_fast = 1;

TRACED static int scale_fast(int value)
{
    return value * 4;
}

TRACED static int scale_slow(int value)
{
    return value * 5;
}

static int (*resolve_scale(void))(int)
{
    return prefer_fast ? scale_fast : scale_slow;
}

int scale(int) __attribute__((ifunc("resolve_scale")));

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    char text[] = "abcdefgh";
    volatile size_t length = 4;
    for (int i = atoi(argv[1]); i > 0; i--) {
        CHECK(scale(i) == i * 4);
        memmove(text + 1, text, length);
        CHECK(text[1] == 'a');
    }
    return 0;
}
