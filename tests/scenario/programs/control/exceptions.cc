/* Every other round throws through a destructor, is caught, rethrown and caught again. */
#include <stdexcept>

#include "check.h"

static int cleaned, noted, recoveries;

extern "C" {

TRACED void cleanup()
{
    cleaned++;
}

TRACED void note()
{
    noted++;
}

TRACED void recovered()
{
    recoveries++;
}

struct Guard {
    ~Guard()
    {
        cleanup();
    }
};

TRACED int thrower(int round)
{
    if (round % 2)
        throw std::runtime_error("odd");
    return round;
}

TRACED int guarded(int round)
{
    Guard guard;
    return thrower(round) + 1;
}

TRACED int rethrower(int round)
{
    try {
        return guarded(round) + 1;
    } catch (...) {
        note();
        throw;
    }
}

/* Calls from deeper than the abandoned frames were, so the stack pointer does not betray them. */
TRACED void recover_from_below()
{
    volatile char room[4096];
    room[0] = 1;
    recovered();
    CHECK(room[0] == 1);
}

TRACED int catcher(int round)
{
    try {
        return rethrower(round) + 1;
    } catch (const std::runtime_error &error) {
        CHECK(error.what()[0] == 'o');
        recover_from_below();
        return -1;
    }
}
}

int main()
{
    for (int round = 0; round < 6; round++)
        CHECK(catcher(round) == (round % 2 ? -1 : round + 3));
    CHECK(cleaned == 6 && noted == 3 && recoveries == 3);
}
