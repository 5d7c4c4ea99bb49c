/* Prints what a process inherits, none of which a tracer may change. */
#include <fcntl.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

TRACED void describe(void)
{
    for (char **variable = environ; *variable; variable++)
        puts(*variable);
    for (int fd = 0; fd < 1024; fd++) {
        if (fcntl(fd, F_GETFD) >= 0)
            printf("fd %d\n", fd);
    }
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0)
            printf("signal %d: %d %d\n", number, action.sa_handler == SIG_IGN,
                   sigismember(&blocked, number));
    }
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;
        CHECK(getrlimit(resource, &limit) == 0);
        printf("limit %d: %ld\n", resource, (long)limit.rlim_cur);
    }
    printf("umask %o, personality %x\n", umask(0), personality(0xffffffff));
}

int main(void)
{
    describe();
    return 0;
}
