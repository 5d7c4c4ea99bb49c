/* The plain case: `outer` calls `inner` twice, as many times as argv[1] says, or ten. */
#include "check.h"

#ifdef BALLAST
char ballast[BALLAST];
#endif

TRACED long inner(long value)
{
    BARRIER();
    return value * 3;
}

TRACED long outer(long value)
{
    return inner(value) + inner(value + 1) + 1;
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? atol(argv[1]) : 10;
    for (long i = 0; i < rounds; i++)
        CHECK(outer(i) == 6 * i + 4);
    printf("%ld rounds\n", rounds);
    return 0;
}
