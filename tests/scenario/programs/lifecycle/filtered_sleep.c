/* Sleeps under a filter that it hides from libc, through signals that it ignores. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0);
    signal(SIGALRM, SIG_IGN);
    double start = now();
    if (!fork())
        _exit(usleep(200000));
    struct timespec left = {0, 400000000};
    CHECK(nanosleep(&left, &left) == 0 && now() - start >= 0.4);
    return 0;
}
