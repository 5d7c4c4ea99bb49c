/* A child that is no thread, but has the same memory, works until stdin ends. */
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static char stack[1 << 18] __attribute__((aligned(16)));
static volatile int is_over;

TRACED int work(int value)
{
    BARRIER();
    return value + 1;
}

static int work_on(void *unused)
{
    while (!is_over)
        CHECK(work(1) == 2);
    return !!unused;
}

int main(void)
{
    int child = clone(work_on, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL), status;
    printf("%d\n", child);
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    is_over = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return 0;
}
