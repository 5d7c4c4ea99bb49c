/* A library whose variables are not where its own addresses say. */
#include "check.h"

int taken_over = 1;
static _Thread_local int per_thread = 20;

TRACED int library_step(int by)
{
    per_thread += by;
    BARRIER();
    return taken_over + per_thread; /* step */
}
