/* Loops that compilers unroll. */
#include "check.h"

static volatile int sink, limit = 37;

TRACED static void use(int value)
{
    sink = value;
}

TRACED static void wholly(void)
{
    for (int i = 0; i < 4; i++)
        use(i); /* four */
}

int main(void)
{
    wholly(); /* once */
    for (int i = 0, end = limit; i < end; i++)
        sink += i; /* many */
    return 0;
}
