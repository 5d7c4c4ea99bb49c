/*
 * Something to attach to. argv[2] threads keep busy in the way that argv[1] names, checking their
 * own results, while the main thread calls `work` as often as each line of stdin says, or for a
 * negative number allocates and frees as many blocks in `churn`.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

typedef double vector __attribute__((vector_size(32)));

static atomic_bool stopping;
static int stop_event;

TRACED long work(long value)
{
    BARRIER();
    return value * 3 + 1;
}

TRACED void churn(long count)
{
    for (long i = 0; i < count; i++) {
        char *volatile block = malloc(24);
        CHECK(block);
        free(block);
    }
}

/* Short instructions, so that a thread is often caught between two that are about to be moved. */
TRACED int spun(int value)
{
    __asm__ volatile(".rept 8; inc %0; .endr" : "+r"(value));
    return value;
}

static void spin(void)
{
    for (int i = 0; i < 1000; i++)
        CHECK(spun(i) == i + 8);
}

static int wait_for_stop(void)
{
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, stop_event, &event) == 0);
    int result = epoll_wait(poller, &event, 1, 3600 * 1000) == 1 && stopping ? 0 : errno;
    close(poller);
    return result;
}

static void wait_in_epoll(void)
{
    CHECK(wait_for_stop() == 0);
}

/* A tracer that dies between stopping a thread and mending its result leaves it EINTR. */
static void wait_despite_eintr(void)
{
    int error = wait_for_stop();
    CHECK(error == 0 || error == EINTR);
}

static void nap(void)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    CHECK(nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL) == 0);
    clock_gettime(CLOCK_MONOTONIC, &end);
    CHECK((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec >= 30000000);
}

/* All of it is done in the vDSO. */
static void read_clocks(void)
{
    struct timespec before, after;
    struct timeval between;
    CHECK(clock_gettime(CLOCK_REALTIME, &before) == 0 && gettimeofday(&between, NULL) == 0);
    CHECK(time(NULL) >= before.tv_sec - 1 && sched_getcpu() >= 0);
    CHECK(clock_gettime(CLOCK_REALTIME, &after) == 0);
    CHECK(before.tv_sec <= between.tv_sec && between.tv_sec <= after.tv_sec);
}

static void allocate(void)
{
    char *volatile blocks[64];
    for (int i = 0; i < 64; i++)
        *(blocks[i] = malloc(1 + i * i * 8)) = (char)i;
    for (int i = 0; i < 64; i++) {
        CHECK(*blocks[i] == i);
        free(blocks[i]);
    }
}

static void load(void)
{
    void *library = dlopen("libm.so.6", RTLD_NOW);
    CHECK(library && ((double (*)(double))dlsym(library, "sqrt"))(49) == 7);
    CHECK(dlclose(library) == 0);
}

/* Each signal frame holds a place in `spun` for a while, to which the thread then returns. */
static void linger_in_handler(int number)
{
    (void)number;
    usleep(3000);
}

static void spin_under_signals(void)
{
    signal(SIGALRM, linger_in_handler);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM};
    event._sigev_un._tid = gettid();
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    while (!stopping) {
        CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 50000}, NULL) == 0);
        for (int i = 0; i < 200; i++)
            spin();
    }
}

static __attribute__((target("avx"))) void add_vectors(void)
{
    vector sum = {0}, step = {1, 2, 3, 4};
    for (int i = 0; i < 1000000; i++) {
        sum += step;
        __asm__ volatile("" : "+x"(sum), "+x"(step));
    }
    CHECK(sum[0] == 1e6 && sum[1] == 2e6 && sum[2] == 3e6 && sum[3] == 4e6);
}

static void *spin_once(void *unused)
{
    spin();
    return unused;
}

static void multiply(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, spin_once, NULL) == 0 && pthread_join(thread, NULL) == 0);
    int status;
    pid_t child = fork();
    if (!child) {
        spin();
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void spawn(void)
{
    pid_t child;
    int status;
    CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, NULL) == 0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void forbid_memory_files(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}) == 0);
}

static const struct activity {
    const char *name;
    void (*step)(void);
} activities[] = {
    {"spin", spin},       {"epoll_wait", wait_in_epoll},
    {"nanosleep", nap},   {"malloc", allocate},
    {"dlopen", load},     {"handler", spin_under_signals},
    {"avx", add_vectors}, {"fork", multiply},
    {"seccomp", nap},     {"event_loop", wait_despite_eintr},
    {"spawn", spawn},     {"vdso", read_clocks},
};

static void *keep_busy(void *activity)
{
    while (!stopping)
        ((const struct activity *)activity)->step();
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    /* Where Yama is in force, only this lets a sibling attach. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    if (!strcmp(argv[1], "seccomp"))
        forbid_memory_files();
    const struct activity *activity = activities;
    while (strcmp(activity->name, argv[1]))
        activity++;

    stop_event = eventfd(0, 0);
    int count = atoi(argv[2]);
    pthread_t threads[count + 1];
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, keep_busy, (void *)activity) == 0);

    setlinebuf(stdout);
    puts("ready");
    for (char line[32]; fgets(line, sizeof(line), stdin); puts("done")) {
        for (long i = atol(line); i > 0; i--)
            CHECK(work(i) == i * 3 + 1);
        churn(-atol(line));
    }
    stopping = 1;
    eventfd_write(stop_event, 1);
    for (int i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    return 0;
}
