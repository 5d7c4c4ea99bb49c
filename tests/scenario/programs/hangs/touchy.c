/*
 * Until its input ends, makes the calls that a stop would break or cut short, with work between
 * them so that it is often found running. Prints "ok" if each did just what it would do unobserved.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define WAIT_NS 4000000
#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))

static atomic_int is_over;
static int stream[2];

static void fail(const char *what)
{
    printf("failed: %s: %s\n", what, strerror(errno));
    exit(1);
}

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

__attribute__((noinline)) uint64_t work(void)
{
    for (uint64_t start = now(); now() - start < 300000;)
        continue;
    return now();
}

static void *wait_in_turns(void *unused)
{
    int poller = epoll_create1(0), quiet[2];
    const struct timespec span = {0, WAIT_NS};
    struct epoll_event event;
    sigset_t none;
    char byte;
    sigemptyset(&none);
    socketpair(AF_UNIX, SOCK_STREAM, 0, quiet);
    setsockopt(quiet[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1000},
               sizeof(struct timeval));
    while (!is_over) {
        uint64_t start = work();
        CHECK(epoll_wait(poller, &event, 1, WAIT_NS / 1000000) == 0 && now() - start >= WAIT_NS);
        start = work();
        CHECK(sigtimedwait(&none, NULL, &span) < 0 && errno == EAGAIN && now() - start >= WAIT_NS);
        start = work();
        CHECK(nanosleep(&span, NULL) == 0 && now() - start >= WAIT_NS);
        work();
        CHECK(read(quiet[0], &byte, 1) < 0 && errno == EAGAIN);
    }
    return unused;
}

static void *write_whole(void *unused)
{
    static char data[1 << 20];
    while (!is_over) {
        CHECK(write(stream[1], data, sizeof data) == sizeof data);
        usleep(1000);
    }
    close(stream[1]);
    return unused;
}

static void *drain(void *unused)
{
    char data[16384];
    for (ssize_t size; (size = read(stream[0], data, sizeof data));)
        CHECK(size > 0);
    return unused;
}

int main(void)
{
    void *(*const roles[])(void *) = {wait_in_turns, wait_in_turns, write_whole, drain};
    pthread_t threads[4];
    CHECK(pipe(stream) == 0);
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, roles[i], NULL);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    is_over = 1;
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    puts("ok");
    return 0;
}
