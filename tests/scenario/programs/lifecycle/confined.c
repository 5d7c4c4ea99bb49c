/*
 * Confines itself in the way that argv[1] names, and then calls `work` argv[2] times. With a third
 * argument, it also allocates and frees a block each time.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define ON(name, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), ANSWER(action)

static long rounds;
static int allocates;
static void *volatile block;

TRACED long work(long value)
{
    BARRIER();
    return value * 3 + 1;
}

static void *work_all(void *unused)
{
    for (long i = 0; i < rounds; i++) {
        CHECK(work(i) == i * 3 + 1);
        if (allocates)
            free(block = malloc(24));
    }
    return unused;
}

static void work_in_thread(void)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    CHECK(pthread_create(&thread, &small, work_all, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

/* They never let up, so a sleep that started afresh each time would never end. */
static void sleep_under_ignored_signals(void)
{
    signal(SIGALRM, SIG_IGN);
    pid_t parent = getpid();
    if (!fork()) {
        while (getppid() == parent && kill(parent, SIGALRM) == 0)
            usleep(2000);
        _exit(0);
    }
    CHECK(usleep(30000) == 0 && poll(NULL, 0, 30) == 0);
}

static void install_filter(struct sock_filter *filter, size_t size)
{
    struct sock_fprog program = {size / sizeof(*filter), filter};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    allocates = argc > 3;
    if (allocates)
        free(block = malloc(24));
    rounds = atol(argv[2]);
    if (!strcmp(argv[1], "closed_files")) {
        CHECK(syscall(SYS_close_range, 3, ~0U, 0) == 0);
        CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}) == 0);
        work_in_thread();
    } else if (!strcmp(argv[1], "undumpable")) {
        CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
        work_in_thread();
    } else if (!strcmp(argv[1], "small_address_space")) {
        CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20}) == 0);
        CHECK(malloc(64 << 20));
        work_in_thread();
    } else if (!strcmp(argv[1], "no_new_memory_files")) {
        struct sock_filter filter[] = {LOAD_NUMBER, ON(memfd_create, KILL_PROCESS),
                                       ON(arch_prctl, KILL_PROCESS), ANSWER(ALLOW)};
        install_filter(filter, sizeof(filter));
        work_in_thread();
    } else if (!strcmp(argv[1], "no_restarts")) {
        struct sock_filter filter[] = {LOAD_NUMBER, ON(restart_syscall, KILL_PROCESS),
                                       ANSWER(ALLOW)};
        install_filter(filter, sizeof(filter));
        sleep_under_ignored_signals();
        work_all(NULL);
    } else if (!strcmp(argv[1], "only_write_and_exit")) {
        struct sock_filter filter[] = {LOAD_NUMBER, ON(write, ALLOW), ON(exit, ALLOW),
                                       ANSWER(KILL_PROCESS)};
        install_filter(filter, sizeof(filter));
        work_all(NULL);
    } else {
        /* This also forbids reading the time stamp counter. */
        CHECK(!strcmp(argv[1], "strict_seccomp") &&
              prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
        work_all(NULL);
    }
    CHECK(write(STDOUT_FILENO, "done\n", 5) == 5);
    syscall(SYS_exit, 0);
}
