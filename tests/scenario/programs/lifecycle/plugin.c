/* A library with a constructor and a destructor. NAME is its function, and FACTOR what that does.
 */
#include "check.h"

static int factor;

TRACED __attribute__((constructor)) static void plugin_start(void)
{
    BARRIER();
    factor = FACTOR;
}

TRACED __attribute__((destructor)) static void plugin_stop(void)
{
    factor = 0;
}

TRACED int NAME(int value)
{
#if FACTOR > 2
    /* So that the libraries do not have their instructions in the same places. */
    for (volatile int i = 0; i < 3; i++)
        ;
#endif
    return value * factor;
}
