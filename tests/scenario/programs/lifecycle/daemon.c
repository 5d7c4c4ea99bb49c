/* Leaves a daemon behind, which waits for stdin to end, works on, and prints its own code. */
#include <unistd.h>

#include "check.h"

TRACED long work(long value)
{
    BARRIER();
    return value * 3 + 1;
}

static void work_for(long rounds)
{
    for (long i = 0; i < rounds; i++)
        CHECK(work(i) == i * 3 + 1);
}

int main(void)
{
    int ready[2];
    char byte;
    CHECK(pipe(ready) == 0);
    if (fork()) {
        CHECK(read(ready[0], &byte, 1) == 1);
        return 0;
    }
    CHECK(setsid() > 0);
    if (fork())
        return 0;
    work_for(10);
    CHECK(write(ready[1], "", 1) == 1);
    CHECK(read(STDIN_FILENO, &byte, 1) == 0);
    work_for(5000000);
    for (int i = 0; i < 16; i++)
        printf("%02x", ((const volatile unsigned char *)work)[i]);
    puts("");
    return 0;
}
