/*
 * Each thread blocks in a call that has done part of its work. Each line of stdin sends them all an
 * ignored signal, or with `h` one that has a handler. At its end the calls can finish, and each
 * thread prints its result.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "check.h"

enum {
    LARGE = 1 << 20
};

static char sent[LARGE];

struct call {
    const char *name;
    long (*make)(int fd);
    int type; /* of socket; 0 for a pipe */
    int is_sender;
    int ends[2];
    pthread_t thread;
    long result;
};

static long write_all(int fd)
{
    return write(fd, sent, LARGE);
}

static struct iovec parts[] = {
    {sent, 1000}, {sent + 1000, LARGE - 3000}, {sent + LARGE - 2000, 2000}};

static long write_parts(int fd)
{
    return writev(fd, parts, 3);
}

static long send_message(int fd)
{
    return sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 3}, 0);
}

static long receive_all(int fd)
{
    char got[8];
    long size = recv(fd, got, sizeof got, MSG_WAITALL);
    CHECK(memcmp(got, "abcdefgh", size) == 0);
    return size;
}

static long receive_parts(int fd)
{
    char got[8];
    struct iovec halves[] = {{got, 5}, {got + 5, 3}};
    long size = recvmsg(fd, &(struct msghdr){.msg_iov = halves, .msg_iovlen = 2}, MSG_WAITALL);
    CHECK(memcmp(got, "abcdefgh", size) == 0);
    return size;
}

static long receive_enough(int fd)
{
    char got[100];
    CHECK(setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){8}, sizeof(int)) == 0);
    return read(fd, got, sizeof got);
}

static long receive_two(int fd)
{
    char got[4];
    struct iovec part = {got, sizeof got};
    struct mmsghdr two[] = {{{.msg_iov = &part, .msg_iovlen = 1}},
                            {{.msg_iov = &part, .msg_iovlen = 1}}};
    return recvmmsg(fd, two, 2, 0, NULL);
}

/* Submits a read of a pipe that has four bytes too few, and waits for it in the same call. */
static long submit_and_wait(int fd)
{
    char got[4];
    CHECK(read(fd, got, sizeof got) == sizeof got);
    struct io_uring_params ring = {0};
    int uring = (int)syscall(SYS_io_uring_setup, 1, &ring);
    if (uring < 0)
        return read(fd, got, sizeof got) > 0;
    char *queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, uring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, uring, IORING_OFF_SQES);
    *entry = (struct io_uring_sqe){IORING_OP_READ, .fd = fd, .addr = (long)got, .len = sizeof got};
    *(volatile unsigned *)(queues + ring.sq_off.tail) = 1;
    CHECK(syscall(SYS_io_uring_enter, uring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
    return *(volatile unsigned *)(queues + ring.cq_off.tail);
}

static struct call calls[] = {
    {"write", write_all, 0, 1},
    {"writev", write_parts, 0, 1},
    {"send", write_all, SOCK_STREAM, 1},
    {"sendmsg", send_message, SOCK_STREAM, 1},
    {"recv", receive_all, SOCK_STREAM},
    {"recvmsg", receive_parts, SOCK_STREAM},
    {"lowat", receive_enough, SOCK_STREAM},
    {"recvmmsg", receive_two, SOCK_DGRAM},
    {"io_uring", submit_and_wait, 0},
};

#define EACH_CALL(call) \
    for (struct call *call = calls; call < calls + sizeof calls / sizeof *calls; call++)

static void *run(void *data)
{
    struct call *call = data;
    call->result = call->make(call->ends[call->is_sender]);
    if (call->is_sender)
        close(call->ends[1]);
    return NULL;
}

static void drain(const struct call *call)
{
    static char got[LARGE + 1];
    long size = 0;
    for (long more; (more = read(call->ends[0], got + size, sizeof got - size)) > 0;)
        size += more;
    CHECK(memcmp(got, sent, size) == 0);
}

TRACED void handle(int number)
{
    (void)number;
}

int main(void)
{
    for (int i = 0; i < LARGE; i++)
        sent[i] = (char)(i % 251);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    EACH_CALL(call)
    {
        CHECK((call->type ? socketpair(AF_UNIX, call->type, 0, call->ends) : pipe(call->ends)) ==
              0);
        CHECK(call->is_sender || write(call->ends[1], "abcd", 4) == 4);
        CHECK(pthread_create(&call->thread, NULL, run, call) == 0);
    }
    printf("%d\n", getpid());
    fflush(stdout);
    for (char line[8]; fgets(line, sizeof line, stdin);) {
        EACH_CALL(call)
        pthread_kill(call->thread, line[0] == 'h' ? SIGUSR1 : SIGWINCH);
        if (line[0] == 'h')
            break;
        puts("sent");
        fflush(stdout);
    }
    EACH_CALL(call)
    {
        if (feof(stdin) && call->is_sender)
            drain(call);
        else if (feof(stdin))
            CHECK(write(call->ends[1], "efgh", 4) == 4);
        pthread_join(call->thread, NULL);
        printf("%s %ld\n", call->name, call->result);
    }
    return 0;
}
