/* System calls with every kind of argument, good and bad. Prints the port that it listens on. */
#include "check.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096

TRACED static void use_files(void)
{
    static char large[100000];
    char first[2], second[8];
    memset(large, 'x', sizeof large);
    CHECK(mkdir("folder", 0750) == 0 && chdir("folder") == 0);
    int file = open("a\033[31m\n\"\377<b>", O_RDWR | O_CREAT | O_CLOEXEC, 0640);
    CHECK(writev(file, (struct iovec[]){{"ab", 2}, {"", 0}, {"c\0d", 3}}, 3) == 5);
    CHECK(preadv(file, (struct iovec[]){{first, 2}, {second, 8}}, 2, 1) == 4);
    CHECK(dup2(file, 20) == 20 && close(file) == 0 && write(20, large, sizeof large) > 0);
    CHECK(fcntl(20, F_SETLK, &(struct flock){F_WRLCK, SEEK_SET, 3, 4, 0}) == 0);
    CHECK(fcntl(20, F_OFD_GETLK, &(struct flock){F_RDLCK, SEEK_SET, 0, 0, 0}) == 0);
    CHECK(close(20) == 0 && fsync(20) < 0);
}

TRACED static void use_sockets(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}}, peer;
    socklen_t size = sizeof address;
    int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(setsockopt(server, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    CHECK(bind(server, (struct sockaddr *)&address, size) == 0 && listen(server, 1) == 0);
    CHECK(getsockname(server, (struct sockaddr *)&address, &size) == 0);
    CHECK(connect(client, (struct sockaddr *)&address, size) == 0);
    int served = accept4(server, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC);
    printf("%d %d\n", ntohs(address.sin_port), ntohs(peer.sin_port));
    fflush(stdout);

    fd_set set;
    FD_ZERO(&set);
    FD_SET(served, &set);
    FD_SET(server, &set);
    CHECK(send(client, "hi", 2, MSG_NOSIGNAL) == 2);
    CHECK(select(served + 1, &set, NULL, NULL, NULL) == 1);
    int poller = epoll_create1(0);
    struct epoll_event events[4] = {{EPOLLIN, {.u64 = 0x77}}};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, served, events) == 0);
    CHECK(epoll_wait(poller, events, 4, -1) == 1);
    /* The child stays until its parent has looked for it in vain. */
    int status = 0x55;
    if (!fork())
        _exit(recv(served, (char[3]){0}, 3, MSG_WAITALL) == 3 ? shutdown(served, SHUT_WR) + 7 : 1);
    CHECK(wait4(-1, &status, WNOHANG, &(struct rusage){0}) == 0);
    CHECK(write(client, "!", 1) == 1 && wait(&status) > 0);
}

/* A fault in a hook would kill it, since it blocks that signal. */
TRACED static void use_bad_pointers(void)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    char *pages = mmap(NULL, 3L * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *end = pages + 2L * PAGE;
    memset(pages, 'p', 2L * PAGE);
    CHECK(mprotect(end, PAGE, PROT_NONE) == 0);
    const char *const paths[] = {NULL, end, end - 3, pages};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        CHECK(syscall(SYS_rmdir, paths[i]) < 0);
    end[-1] = 0;
    CHECK(rmdir(end - 3) < 0 && syscall(1000, 1, 2) < 0);
}

int main(void)
{
    use_files();
    use_sockets();
    use_bad_pointers();
}
