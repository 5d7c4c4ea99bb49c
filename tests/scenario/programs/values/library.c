/* A library whose variables are not where its own addresses say. */
#include "check.h"

int taken_over = 1;
double unused_elsewhere = 2.5;
_Thread_local int exported_per_thread = 30;
static volatile int private_to_library = 40;
static _Thread_local int per_thread = 20;

TRACED int library_step(int by)
{
    CHECK(private_to_library == 40);
    exported_per_thread += by;
    per_thread += by;
    BARRIER();
    return taken_over + per_thread; /* step */
}
