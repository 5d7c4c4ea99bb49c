/* A child ends during each call. Its SIGCHLD is ignored, so the call must wait out its timeout. */
#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include "check.h"

TRACED void start_child(void)
{
    if (!fork()) {
        usleep(10000);
        _exit(0);
    }
}

#define TIMES_OUT(call) CHECK((start_child(), call) == -1 && errno == EAGAIN)

static int with_timeouts(int fd)
{
    struct timeval timeout = {.tv_usec = 60000};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    return fd;
}

int main(int argc, char **argv)
{
    static char bytes[4096];
    struct iovec part = {bytes, 1};
    int pair[2], ends[2], file = open(argv[0], O_RDONLY);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && pipe(ends) == 0);
    int full = with_timeouts(pair[0]);
    while (send(full, bytes, sizeof bytes, MSG_DONTWAIT) > 0)
        continue;
    TIMES_OUT(sendfile(full, file, NULL, 1));
    TIMES_OUT(splice(full, NULL, ends[1], NULL, 1, 0));
    TIMES_OUT(preadv2(full, &part, 1, -1, 0));
    TIMES_OUT(pwritev2(full, &part, 1, -1, 0));

    struct sockaddr_un name = {AF_UNIX, "socket"};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    unlink(name.sun_path);
    CHECK(bind(listener, (struct sockaddr *)&name, sizeof name) == 0 && listen(listener, 0) == 0);
    CHECK(connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&name, sizeof name) == 0);
    int late = with_timeouts(socket(AF_UNIX, SOCK_STREAM, 0));
    TIMES_OUT(connect(late, (struct sockaddr *)&name, sizeof name));
    return 0;
}
