/*
 * A thread blocks in the call that argv[1] names. At the end of stdin, the first thread does to it
 * what the name says, and checks the outcome.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

#include "check.h"

static char bytes[16 << 20];
static int near, far, was_cleaned;
static const char *name;

static int is(const char *word)
{
    return strcmp(name, word) == 0;
}

static void connect_ends(void)
{
    struct sockaddr_in place = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    near = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(setsockopt(near, SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)) == 0);
    CHECK(bind(listener, (void *)&place, sizeof place) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, (void *)&place, &(socklen_t){sizeof place}) == 0);
    CHECK(connect(near, (void *)&place, sizeof place) == 0);
    far = accept(listener, NULL, NULL);
}

static void open_ends(void)
{
    int ends[2];
    if (is("terminal")) {
        struct termios raw = {0};
        cfmakeraw(&raw);
        raw.c_cc[VMIN] = 8;
        CHECK(openpty(&far, &near, NULL, &raw, NULL) == 0);
    } else if (is("splice") || is("send_reset") || is("receive_reset")) {
        connect_ends();
    } else if (is("half_close")) {
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
        far = ends[0], near = ends[1];
    } else {
        CHECK(pipe(ends) == 0);
        far = ends[0], near = ends[1];
    }
    CHECK(!(is("terminal") || is("receive_reset")) || write(far, "abcd", 4) == 4);
}

static void clean(void *unused)
{
    was_cleaned = !unused;
}

static void *block(void *unused)
{
    int source[2];
    if (is("terminal")) {
        CHECK(read(near, bytes, 100) == 8);
    } else if (is("pwritev2")) {
        CHECK(pwritev2(near, &(struct iovec){bytes, 1 << 20}, 1, -1, 0) == 1 << 20);
    } else if (is("splice")) {
        CHECK(pipe(source) == 0 && fcntl(source[1], F_SETPIPE_SZ, 1 << 20) > 0);
        CHECK(write(source[1], bytes, 1 << 20) == 1 << 20);
        CHECK(splice(source[0], NULL, near, NULL, 2 << 20, 0) == 1 << 20);
    } else if (is("send_reset")) {
        CHECK((write(near, bytes, sizeof bytes) < 0 || write(near, bytes, 1) < 0) &&
              errno == ECONNRESET);
    } else if (is("receive_reset")) {
        CHECK((recv(near, bytes, 8, MSG_WAITALL) < 0 || read(near, bytes, 1) < 0) &&
              errno == ECONNRESET);
    } else if (is("half_close")) {
        CHECK(write(near, bytes, sizeof bytes) > 0);
    } else if (is("number_reused")) {
        CHECK(write(near, bytes, 1 << 20) == 1 << 20);
        return unused;
    } else {
        pthread_cleanup_push(clean, NULL);
        while (write(near, bytes, sizeof bytes) > 0)
            continue;
        pthread_cleanup_pop(0);
    }
    close(near);
    return unused;
}

TRACED void handle(int number)
{
    (void)number;
}

/* It takes what fits, and a longer call would never end. */
static void copy_into_pipe(void)
{
    int file = memfd_create("file", 0), nowhere = open("/dev/null", O_WRONLY);
    CHECK(ftruncate(file, 1 << 20) == 0);
    signal(SIGALRM, SIG_IGN);
    ualarm(200, 200);
    for (int i = 0; i < 20000; i++) {
        long size = sendfile(near, file, &(off_t){0}, 1 << 20);
        CHECK(splice(far, NULL, nowhere, NULL, size, 0) == size);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    name = argv[1];
    open_ends();
    if (is("sendfile"))
        return copy_into_pipe(), 0;
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, block, NULL) == 0);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    if (is("terminal")) {
        CHECK(write(far, "efgh", 4) == 4);
    } else if (strstr(name, "reset")) {
        setsockopt(far, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        close(far);
    } else if (is("half_close")) {
        shutdown(far, SHUT_RD);
    } else if (is("cancel")) {
        pthread_cancel(thread);
    } else {
        CHECK(!is("number_reused") || dup2(open("/dev/full", O_WRONLY), near) == near);
        while (read(far, bytes + (8 << 20), 1 << 20) > 0)
            continue;
    }
    pthread_join(thread, NULL);
    CHECK(was_cleaned == is("cancel"));
    return 0;
}
