/* The last function of .text has one byte, and no padding of its own. */
#include "check.h"

void empty(void);

int main(void)
{
    for (int i = 0; i < 10; i++)
        empty();
    return 0;
}

TRACED void empty(void)
{
    BARRIER();
}
