/*
 * Calls `pay` without pause while something keeps breaking in. Prints how many of those calls it
 * began and how many it saw return. The amount is so large that sums of it carry.
 *
 *   storm handler|longjmp|cancel|kill TIMES
 *   storm wait CALLS       makes them once it has read a line
 *   storm keys CALLS       each for another account
 */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define AMOUNT ((3UL << 62) + 5)
#define PERIOD_US 150

static struct {
    long begun, ended;
} * calls;
static volatile sig_atomic_t signals;
static sigjmp_buf loop;

TRACED void note(void)
{
    BARRIER();
}

TRACED void pay(int account, unsigned long amount)
{
    __asm__ volatile("" : : "r"(account), "r"(amount));
    note();
    BARRIER();
}

static void pay_once(int account)
{
    __atomic_add_fetch(&calls->begun, 1, __ATOMIC_RELAXED);
    pay(account, AMOUNT);
    __atomic_add_fetch(&calls->ended, 1, __ATOMIC_RELAXED);
}

static void pay_in_handler(int number)
{
    (void)number;
    signals++;
    for (int i = 0; i < 3; i++)
        pay_once(i); // NOLINT(bugprone-signal-handler)
}

static void jump_from_handler(int number)
{
    pay_in_handler(number);
    siglongjmp(loop, 1);
}

static void set_timer(long period_us)
{
    struct itimerval timer = {{0, period_us}, {0, period_us}};
    CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

TRACED void endure(void (*handler)(int), long times)
{
    (void)signal(SIGALRM, handler);
    if (!sigsetjmp(loop, 1))
        set_timer(PERIOD_US);
    for (int i = 0; signals < times; i++)
        pay_once(i % 3);
    set_timer(0);
}

static void *pay_forever(void *unused)
{
    // NOLINTNEXTLINE(cert-pos47-c,concurrency-thread-canceltype-asynchronous)
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (unsigned i = 0;; i++)
        pay_once((int)(i % 3));
    return unused;
}

static void let_it_work(void)
{
    long before = __atomic_load_n(&calls->ended, __ATOMIC_RELAXED);
    while (__atomic_load_n(&calls->ended, __ATOMIC_RELAXED) < before + 20000)
        usleep(200);
}

static void cancel_a_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, pay_forever, NULL) == 0);
    let_it_work();
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
}

static void kill_a_process(void)
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (!child)
        pay_forever(NULL);
    let_it_work();
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    const char *mode = argv[1];
    long times = atol(argv[2]);
    calls = mmap(NULL, sizeof *calls, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(calls != MAP_FAILED);
    if (strcmp(mode, "wait") == 0)
        CHECK(puts("ready") >= 0 && fflush(stdout) == 0 && getchar() != EOF);
    if (strcmp(mode, "handler") == 0 || strcmp(mode, "longjmp") == 0) {
        endure(mode[0] == 'h' ? pay_in_handler : jump_from_handler, times);
        times = 0;
    }
    for (long i = 0; i < times; i++) {
        if (strcmp(mode, "cancel") == 0)
            cancel_a_thread();
        else if (strcmp(mode, "kill") == 0)
            kill_a_process();
        else
            pay_once((int)(mode[0] == 'k' ? i : i % 3));
    }
    printf("%ld %ld\n", calls->begun, calls->ended);
    CHECK(fflush(stdout) == 0);
    return 0;
}
