/* Takes 3 SIGUSR1 in `quiet`, 5 in `noisy`, and a fault that it mends. Prints its id and the page.
 */
#include "check.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile int handled;
static char *page;

TRACED static void handler(int number)
{
    handled++;
    if (number == SIGSEGV)
        mprotect(page, 1, PROT_READ | PROT_WRITE);
}

TRACED static void quiet(void)
{
    for (int i = 0; i < 3; i++)
        raise(SIGUSR1);
    BARRIER();
}

TRACED static void noisy(void)
{
    for (int i = 0; i < 5; i++)
        kill(getpid(), SIGUSR1);
    BARRIER();
}

TRACED static void touch(char *byte)
{
    *byte = 1;
}

int main(void)
{
    signal(SIGUSR1, handler);
    signal(SIGSEGV, handler);
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("%d %p\n", getpid(), page);
    quiet();
    noisy();
    touch(page);
    CHECK(handled == 9);
    return 0;
}
