/* Jumps out of five frames, three of them recursive, as many times as argv[1] says. */
#include <setjmp.h>

#include "check.h"

static sigjmp_buf landing;
static volatile int really = 1;
static long landings;

TRACED void jumper(void)
{
    if (really)
        siglongjmp(landing, 1);
}

TRACED void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        jumper();
    BARRIER();
}

TRACED void descend(void)
{
    recurse(3);
    BARRIER();
}

TRACED void landed(void)
{
    landings++;
}

/* Calls from deeper than the abandoned frames were, so the stack pointer does not betray them. */
TRACED void land_from_below(void)
{
    volatile char room[4096];
    room[0] = 1;
    landed();
    CHECK(room[0] == 1);
}

TRACED void rounds(long count, void (*after)(void))
{
    for (volatile long round = 0; round < count; round++) {
        if (!sigsetjmp(landing, 0)) {
            descend();
            CHECK(!"reached");
        }
        after();
    }
}

TRACED void settled(long count)
{
    CHECK(landings == count);
}

int main(int argc, char **argv)
{
    long count = atol(argv[1]);
    rounds(count, argc > 2 ? land_from_below : landed);
    settled(count);
    return 0;
}
