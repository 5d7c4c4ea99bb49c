/* Recurses as deep as argv[1] says, returns, and then ends inside a function that cannot return. */
#include "check.h"

TRACED long recurse(long depth)
{
    if (depth == 1)
        return 1;
    long below = recurse(depth - 1);
    BARRIER();
    return below + 1;
}

TRACED __attribute__((noreturn)) void finish(long result)
{
    printf("%ld\n", result);
    exit(0);
}

/* Its last instruction is a call, whose return address is already outside it. */
TRACED void conclude(long result)
{
    finish(result);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    conclude(recurse(atol(argv[1])));
}
