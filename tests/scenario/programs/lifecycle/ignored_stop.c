/* A signal that would stop the program is ignored, so it must not end a wait. */
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "check.h"

TRACED void wait_out(int poller)
{
    CHECK(epoll_wait(poller, &(struct epoll_event){0}, 1, -1) == 1);
}

int main(void)
{
    int ends[2], poller = epoll_create1(0);
    CHECK(pipe(ends) == 0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){.events = EPOLLIN}) == 0);
    signal(SIGTSTP, SIG_IGN);
    pid_t parent = getpid();
    if (!fork()) {
        for (int i = 0; i < 5; i++) {
            usleep(10000);
            kill(parent, SIGTSTP);
        }
        _exit(write(ends[1], "", 1) != 1);
    }
    wait_out(poller);
    return 0;
}
