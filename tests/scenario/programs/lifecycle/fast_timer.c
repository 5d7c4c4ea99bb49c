/*
 * fast_timer KIND MICROSECONDS ROUNDS DEPTH: calls work() ROUNDS times, DEPTH frames down, under a
 * timer with that period, and writes to stderr how often the handler ran. KIND is:
 *
 *   itimer   setitimer
 *   posix    timer_create. Its ticks and overruns must add up to the time that has passed
 *   nodefer  setitimer, whose handler has SA_NODEFER
 *   ignored  setitimer, whose signal is ignored
 */
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

#include "check.h"

static volatile long ticks, expirations;
static timer_t timer;
static long period_ns, started_ns;
static sigset_t usual_mask;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

TRACED long work(long value)
{
    BARRIER();
    return value + 1;
}

TRACED long count_tick(long value)
{
    BARRIER();
    return value + 1;
}

static void on_tick(int number, siginfo_t *info, void *context)
{
    CHECK(number == info->si_signo && context);
    __atomic_fetch_add(&ticks, count_tick(0), __ATOMIC_RELAXED);
    if (info->si_code == SI_TIMER) {
        CHECK(info->si_value.sival_ptr == &timer && info->si_overrun == timer_getoverrun(timer));
        expirations += 1 + info->si_overrun;
    }
}

static long periods_passed(void)
{
    return (now_ns() - started_ns) / period_ns;
}

/* With the signal blocked. The pending tick brings the count up to date. */
static void check_expirations(const sigset_t *set)
{
    siginfo_t info;
    long at_least = periods_passed();
    CHECK(sigwaitinfo(set, &info) == SIGRTMIN);
    long total = expirations + 1 + info.si_overrun;
    CHECK(total >= at_least && total <= periods_passed());
}

static void start_posix_timer(void)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN, .sigev_value.sival_ptr = &timer};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    started_ns = now_ns();
    long first = started_ns + period_ns;
    struct itimerspec setting = {{0, period_ns}, {first / 1000000000, first % 1000000000}};
    CHECK(timer_settime(timer, TIMER_ABSTIME, &setting, NULL) == 0);
}

/* A page for each frame makes the stack slow to unwind. */
TRACED long descend(long depth, long rounds)
{
    volatile char page[depth ? 4096 : 1];
    page[0] = 0;
    long total = page[0];
    if (depth)
        total = descend(depth - 1, rounds);
    else
        while (total < rounds)
            total = work(total);
    BARRIER();
    return total;
}

int main(int argc, char **argv)
{
    CHECK(argc == 5);
    int number = strcmp(argv[1], "posix") == 0 ? SIGRTMIN : SIGALRM;
    struct timeval period = {.tv_usec = atol(argv[2])};
    period_ns = period.tv_usec * 1000;
    struct sigaction action = {.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO};
    if (strcmp(argv[1], "nodefer") == 0)
        action.sa_flags |= SA_NODEFER;
    if (strcmp(argv[1], "ignored") == 0)
        action = (struct sigaction){.sa_handler = SIG_IGN};
    CHECK(sigaction(number, &action, NULL) == 0 && sigprocmask(SIG_BLOCK, NULL, &usual_mask) == 0);
    if (number == SIGALRM)
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL) == 0);
    else
        start_posix_timer();

    CHECK(descend(atol(argv[4]), atol(argv[3])) == atol(argv[3]));

    sigset_t set, mask;
    sigemptyset(&set);
    sigaddset(&set, number);
    CHECK(sigprocmask(SIG_BLOCK, &set, &mask) == 0);
    for (int each = 1; each <= SIGRTMAX; each++)
        CHECK(sigismember(&mask, each) == sigismember(&usual_mask, each));
    if (number == SIGRTMIN)
        check_expirations(&set);
    fprintf(stderr, "ticks=%ld\n", ticks);
    return 0;
}
