/* The last of many threads executes the program again, over and over, until stdin ends. */
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "check.h"

enum {
    THREADS = 100
};

static char **arguments;

TRACED void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void *start_again(void *unused)
{
    usleep(atoi(arguments[1]));
    if (poll(&(struct pollfd){.events = POLLIN}, 1, 0))
        _exit(0);
    CHECK(execv(arguments[0], arguments) == 0);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    arguments = argv;
    pthread_t thread;
    for (int i = 0; i <= THREADS; i++)
        CHECK(pthread_create(&thread, NULL, i < THREADS ? idle : start_again, NULL) == 0);
    idle(NULL);
}
