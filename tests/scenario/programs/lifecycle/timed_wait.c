/* Children end during a timed wait. Their SIGCHLD is ignored, so it must not end the wait. */
#include <signal.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

enum {
    WAIT_MS = 120
};

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

TRACED void wait_out(int poller)
{
    struct epoll_event event;
    long started = now_ms();
    CHECK(epoll_wait(poller, &event, 1, WAIT_MS) == 0);
    CHECK(now_ms() - started >= WAIT_MS);
}

int main(void)
{
    pid_t parent = getpid();
    if (!fork()) {
        /* Never lets up, so a wait that restarted with its whole timeout would never end. */
        while (getppid() == parent && kill(parent, SIGCHLD) == 0)
            usleep(10000);
        _exit(0);
    }
    if (!fork()) {
        usleep(20000);
        _exit(0);
    }
    wait_out(epoll_create1(0));
    return 0;
}
