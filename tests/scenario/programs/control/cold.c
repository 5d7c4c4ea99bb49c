/* gcc moves the rare path of `split`, with a return of its own, into split.cold. */
#include "check.h"

static volatile int complaints;

TRACED __attribute__((cold)) int complain(int value)
{
    complaints++;
    return value;
}

TRACED int split(int value)
{
    if (value % 4 == 0)
        return complain(value) * complain(value + 1) + value;
    return value * 3;
}

int main(void)
{
    for (int i = 0; i < 12; i++)
        CHECK(split(i) == (i % 4 ? i * 3 : i * (i + 2)));
    CHECK(complaints == 6);
    return 0;
}
