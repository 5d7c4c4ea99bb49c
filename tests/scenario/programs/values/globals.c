/* Globals that a probe knows only by their symbols, and errno. */
#include <errno.h>
#include <unistd.h>

#include "check.h"

const char *pointed_to = "SELECT 1";
char in_place[8] = "1234567";

TRACED int fail(void)
{
    usleep(20000);
    return close(-1);
}

int main(void)
{
    errno = EDOM;
    CHECK(fail() == -1 && errno == EBADF);
    return 0;
}
