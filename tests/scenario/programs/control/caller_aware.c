/* Calls functions whose answer depends on their return address. */
#include <execinfo.h>

#include "check.h"

int load_neighbour(void);
int next_answer(void);

static void *into_main;

TRACED void look_back(void)
{
    void *frames[8];
    CHECK(backtrace(frames, 8) >= 3);
    CHECK(frames[1] == __builtin_return_address(0) && frames[2] == into_main);
}

TRACED void between(void)
{
    into_main = __builtin_return_address(0);
    look_back();
    BARRIER();
}

int main(void)
{
    CHECK(load_neighbour() == 42);
    CHECK(next_answer() == 42);
    between();
    return 0;
}
