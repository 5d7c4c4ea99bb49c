/*
 * Does as each line of its input says. With an argument, it also has a thread that does nothing.
 *   l  takes a mutex, and u releases it
 *   r  reads a byte from a descriptor
 *   f  floods the tracer, and meanwhile reopens the descriptor and takes the mutex anew
 *   t  reopens the descriptor in another thread
 * The descriptor is /dev/null at first, and /dev/zero once it has been reopened.
 */
#include "check.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FLOOD 100000 /* more calls than a ring holds */

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static int device;

static void *reopen(void *unused)
{
    CHECK(close(device) == 0 && open("/dev/zero", O_RDONLY) == device);
    return unused;
}

static void flood(void)
{
    for (int i = 0; i < FLOOD; i++)
        getppid();
    pthread_mutex_unlock(&held);
    reopen(NULL);
    pthread_mutex_lock(&held);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    (void)argv;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    device = open("/dev/null", O_RDONLY);
    CHECK(argc == 1 || pthread_create(&thread, NULL, idle, NULL) == 0);
    CHECK(write(1, "ready\n", 6) == 6);
    for (char line[2]; read(0, line, sizeof line) == sizeof line;) {
        if (*line == 'l')
            pthread_mutex_lock(&held);
        else if (*line == 'u')
            pthread_mutex_unlock(&held);
        else if (*line == 'r')
            CHECK(pread(device, line, 1, 0) >= 0);
        else if (*line == 'f')
            flood();
        else if (*line == 't')
            CHECK(!pthread_create(&thread, NULL, reopen, NULL) && !pthread_join(thread, NULL));
        CHECK(write(1, "done\n", 5) == 5);
    }
}
