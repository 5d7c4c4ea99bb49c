/* Built twice, with different values of NAME and FRAME_SIZE. */
#include "check.h"

TRACED static void NAME(void (*callback)(void))
{
    volatile char bytes[FRAME_SIZE];
    bytes[0] = 0;
    callback();
    BARRIER();
}

void enter(void (*callback)(void))
{
    NAME(callback);
    BARRIER();
}
