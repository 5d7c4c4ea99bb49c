/* Works beside a child that is made with CLONE_UNTRACED in the way that argv[1] names. */
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#ifdef ONLY_SYSCALL
#define clone(...) (-1)
#endif

static char stack[1 << 18] __attribute__((aligned(16)));

TRACED long work(long value)
{
    BARRIER();
    return value * 3 + 1;
}

static int work_all(void *first)
{
    for (long i = (long)first; i < (long)first + 200000; i++)
        CHECK(work(i) == i * 3 + 1);
    return 0;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    pid_t child;
    if (!strcmp(argv[1], "clone"))
        child = clone(work_all, stack + sizeof stack, CLONE_VM | CLONE_UNTRACED | SIGCHLD, stack);
    else if (!(child = syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0)))
        _exit(!dlopen("libm.so.6", RTLD_NOW) || work_all(stack));
    work_all(NULL);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return 0;
}
