/* Makes 100 calls, and then dies inside one more in the way that argv[1] names. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static int *volatile nowhere;

TRACED void work(void)
{
    BARRIER();
}

TRACED void last_words(const char *way)
{
    if (!strcmp(way, "_exit"))
        _exit(3);
    if (!strcmp(way, "abort"))
        abort();
    if (!strcmp(way, "segfault"))
        *nowhere = 1;
    if (!strcmp(way, "SIGKILL"))
        kill(getpid(), SIGKILL);
    BARRIER();
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    for (int i = 0; i < 100; i++)
        work();
    last_words(argv[1]);
    return 0;
}
