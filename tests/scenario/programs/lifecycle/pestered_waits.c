/*
 * Each thread makes one timed wait, which must not end early. With an argument, main sends them
 * ignored signals until all have ended, which they never would if each began its wait afresh.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

static const struct timespec timeout = {0, 600000000};
static atomic_int ended;

static void on_uring(void)
{
    int uring = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    struct io_uring_getevents_arg more = {.ts = (long)&timeout};
    int flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG;
    if (uring < 0)
        nanosleep(&timeout, NULL);
    else
        CHECK(syscall(SYS_io_uring_enter, uring, 0, 1, flags, &more, sizeof more) < 0 &&
              errno == ETIME);
}

static void on_socket(void)
{
    int ends[2];
    struct timeval limit = {0, timeout.tv_nsec / 1000};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
    CHECK(read(ends[0], &limit, 1) < 0 && errno == EAGAIN);
}

static void on_aio(void)
{
    aio_context_t context = 0;
    struct io_event event;
    CHECK(syscall(SYS_io_setup, 1, &context) == 0);
    CHECK(syscall(SYS_io_pgetevents, context, 1, 1, &event, &timeout, NULL) == 0);
}

static void on_signal(void)
{
    sigset_t none;
    sigemptyset(&none);
    CHECK(sigtimedwait(&none, NULL, &timeout) < 0 && errno == EAGAIN);
}

static void (*const waits[])(void) = {on_uring, on_socket, on_aio, on_signal};

enum {
    COUNT = sizeof waits / sizeof *waits
};

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

TRACED void *run(void *index)
{
    long start = now();
    waits[(long)index]();
    /* A socket counts in ticks. */
    CHECK(now() - start >= timeout.tv_nsec - 10000000);
    ended++;
    return NULL;
}

int main(int count, char **words)
{
    pthread_t threads[COUNT];
    for (long i = 0; i < COUNT; i++)
        CHECK(pthread_create(&threads[i], NULL, run, (void *)i) == 0);
    puts(words[0]);
    fflush(stdout);
    while (ended < COUNT) {
        for (int i = 0; count > 1 && i < COUNT; i++)
            pthread_kill(threads[i], SIGWINCH);
        usleep(50000);
    }
    return 0;
}
