/* Makes the same system calls for each byte of its input. */
#include "check.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void handle(int signal)
{
    (void)signal;
    CHECK(access("/in/handler", F_OK) != 0);
}

static void work(void)
{
    char bytes[16];
    int file = open("data.txt", O_RDWR | O_CREAT | O_TRUNC, 0600), pair[2];
    struct stat status;
    CHECK(write(file, "hello", 5) == 5 && pread(file, bytes, sizeof bytes, 1) == 4);
    CHECK(fstat(file, &status) == 0 && close(file) == 0 && unlink("data.txt") == 0);
    CHECK(open("/nowhere", O_RDONLY) < 0 && syscall(SYS_getuid) >= 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && send(pair[0], "x", 1, 0) == 1);
    CHECK(poll(&(struct pollfd){pair[1], POLLIN, 0}, 1, -1) == 1);
    CHECK(close(pair[0]) == 0 && close(pair[1]) == 0);
    CHECK(munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096) == 0);
    CHECK(nanosleep(&(struct timespec){0, 1000}, NULL) == 0 && kill(getpid(), SIGUSR1) == 0);
    /* The vDSO makes this one. */
    CHECK(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &(struct timespec){0}) == 0);
}

int main(void)
{
    CHECK(signal(SIGUSR1, handle) != SIG_ERR && write(1, "ready\n", 6) == 6);
    for (char byte; read(0, &byte, 1) == 1;) {
        work();
        CHECK(write(1, "done\n", 5) == 5);
    }
}
