/* Makes and closes descriptors in the way that its argument names, then prints those that it has.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP __attribute__((noinline)) static void

static int must(long result)
{
    if (result < 0) {
        perror("descriptors");
        exit(1);
    }
    return (int)result;
}

STEP leak_files(void)
{
    for (int i = 0; i < 10; i++) {
        int fd = must(open(i < 3 ? "/dev/zero" : "/dev/null", O_RDONLY));
        if (i >= 3)
            close(fd);
    }
}

STEP leak_zero(void)
{
    close(0);
    must(open("/dev/null", O_RDONLY));
}

STEP leak_pairs(void)
{
    int ends[2];
    must(pipe(ends));
    close(ends[0]);
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
}

STEP leak_copies(void)
{
    int fd = must(dup(1));
    must(dup2(2, fd));
    must(dup2(fd, fd));
    must(dup3(fd, 40, O_CLOEXEC));
    must(fcntl(fd, F_DUPFD, 50));
    must(fcntl(fd, F_GETFL));
}

STEP leak_connection(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = must(socket(AF_INET, SOCK_STREAM, 0));
    must(bind(listener, (struct sockaddr *)&address, sizeof address));
    must(listen(listener, 1));
    must(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    must(connect(must(socket(AF_INET, SOCK_STREAM, 0)), (struct sockaddr *)&address,
                 sizeof address));
    close(must(accept(listener, NULL, NULL)));
    close(listener);
}

STEP leak_others(void)
{
    sigset_t none;
    sigemptyset(&none);
    must(signalfd(must(signalfd(-1, &none, 0)), &none, 0));
    must(eventfd(0, 0));
    must(epoll_create1(0));
    must(timerfd_create(CLOCK_MONOTONIC, 0));
    must(memfd_create("scratch", 0));
}

STEP leak_received(int count)
{
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(253 * sizeof(int))] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(count * sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    must(sendmsg(ends[0], &message, 0));
    must(recvmsg(ends[1], &message, 0));
    close(ends[0]);
    close(ends[1]);
}

STEP leak_pidfds(void)
{
    int fd;
    if (!must(syscall(SYS_clone, CLONE_PIDFD | SIGCHLD, 0, &fd, 0, 0)))
        _exit(0);
    struct clone_args arguments = {CLONE_PIDFD, (uintptr_t)&fd, .exit_signal = SIGCHLD};
    long child = syscall(SYS_clone3, &arguments, sizeof arguments);
    if (!child)
        _exit(0);
    if (child < 0)
        must(syscall(SYS_pidfd_open, getpid(), 0));
    while (wait(NULL) > 0)
        continue;
}

STEP leak_terminal(void)
{
    int master = must(posix_openpt(O_RDWR | O_NOCTTY));
    must(unlockpt(master));
    must(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY));
}

STEP close_in_a_range(void)
{
    for (int fd = 600; fd < 605; fd++)
        must(dup2(1, fd));
    must(syscall(SYS_close_range, 601, 603, 0));
    must(syscall(SYS_close_range, 600, 600, 4 /* only on exec */));
}

STEP open_twice_closed(int *fd)
{
    *fd = must(open("/dev/null", O_RDONLY));
}

STEP close_first(int fd)
{
    must(close(fd));
}

STEP close_again(int fd)
{
    must(close(fd) == 0 ? -1 : 0);
}

STEP close_all(void)
{
    for (int fd = 3; fd < 100; fd++)
        close(fd);
}

STEP open_for_exec(void)
{
    must(open("/dev/zero", O_RDONLY));
    must(open("/dev/null", O_RDONLY | O_CLOEXEC));
}

STEP exhaust(void)
{
    must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}));
    while (open("/dev/null", O_RDONLY) >= 0)
        continue;
}

static void *churn(void *unused)
{
    for (int i = 0; i < 3000; i++)
        must(close(must(dup(1))));
    return unused;
}

static void print_open(void)
{
    DIR *folder = opendir("/proc/self/fd");
    for (struct dirent *entry; (entry = readdir(folder));)
        if (*entry->d_name != '.' && atoi(entry->d_name) != dirfd(folder))
            printf("open %s\n", entry->d_name);
    closedir(folder);
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    int fd;
    if (strcmp(way, "all") == 0 || strcmp(way, "old") == 0) {
        leak_files();
        leak_zero();
        leak_pairs();
        leak_copies();
        leak_connection();
        leak_others();
        leak_received(*way == 'a' ? 253 : 3);
    }
    if (strcmp(way, "all") == 0) {
        leak_pidfds();
        leak_terminal();
        close_in_a_range();
    } else if (strcmp(way, "twice") == 0) {
        open_twice_closed(&fd);
        close_first(fd);
        close_again(fd);
        close_again(77);
        close(-1);
        close_all();
    } else if (strcmp(way, "exec") == 0) {
        open_for_exec();
        must(execl(argv[0], argv[0], NULL));
    } else if (strcmp(way, "fork") == 0 || strcmp(way, "wait") == 0) {
        open_twice_closed(&fd);
        if (*way == 'w') {
            puts("ready");
            fflush(stdout);
            getchar();
        }
        for (int i = 0; i < 3; i++) {
            if (!fork()) {
                close_first(fd);
                leak_files();
                _exit(0);
            }
            wait(NULL);
        }
        close_first(fd);
        if (argc > 2)
            pause();
    } else if (strcmp(way, "threads") == 0) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, churn, NULL);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    } else if (strcmp(way, "exhaust") == 0) {
        exhaust();
        return 0;
    }
    print_open();
    return 0;
}
