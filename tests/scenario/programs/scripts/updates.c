/*
 * updates WAY COUNT: calls work() while the thing happens that WAY names. It prints how many calls
 * it has begun and how many it has ended, which differ only by those that were cut short.
 */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum {
    MOST_THREADS = 300
};

static struct {
    atomic_long begun, ended;
} * shared;

static long count;
static sigjmp_buf landing;
static atomic_long ticks;
static pthread_barrier_t all_started;

TRACED long work(long value)
{
    BARRIER();
    return value + 1;
}

static void call(long times)
{
    for (long i = 0; i < times; i++) {
        shared->begun++;
        CHECK(work(i) == i + 1);
        shared->ended++;
    }
}

/* Others make at least this many calls meanwhile, which they cannot if they wait for a lock. */
static void await_calls(long more)
{
    for (long goal = shared->ended + more; shared->ended < goal;)
        usleep(50);
}

static void set_timer(void (*handler)(int), long microseconds)
{
    struct timeval period = {.tv_usec = microseconds};
    signal(SIGALRM, handler);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL) == 0);
}

static void call_in_handler(int number)
{
    (void)number;
    ticks++;
    call(1);
}

static void jump_from_handler(int number)
{
    call_in_handler(number);
    siglongjmp(landing, 1);
}

static void under_timer(void)
{
    set_timer(call_in_handler, 100);
    while (ticks < count)
        call(100);
    set_timer(SIG_IGN, 0);
}

static void with_jumps(void)
{
    if (!sigsetjmp(landing, 1))
        set_timer(jump_from_handler, 200);
    while (ticks < count)
        call(100);
    set_timer(SIG_IGN, 0);
}

static void *call_for_ever(void *unused)
{
    // NOLINTNEXTLINE(cert-pos47-c): it is to be cancelled at any instruction
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;)
        call(100);
    return unused;
}

static void with_cancellations(void)
{
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, call_for_ever, NULL) == 0);
        await_calls(200);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
        call(10);
    }
}

/* It has two threads, since only one of them is sent a signal for the whole process. */
static pid_t start_child(void)
{
    pthread_t thread;
    pid_t child = fork();
    if (!child && pthread_create(&thread, NULL, call_for_ever, NULL) == 0)
        call_for_ever(NULL);
    CHECK(child > 0);
    return child;
}

static void kill_child(pid_t child)
{
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
}

static void with_kills(void)
{
    for (long i = 0; i < count; i++) {
        pid_t child = start_child();
        await_calls(200);
        kill_child(child);
        call(10);
    }
}

static void with_stops(void)
{
    pid_t child = start_child();
    for (long i = 0; i < count; i++) {
        await_calls(200);
        CHECK(kill(child, SIGSTOP) == 0 && waitpid(child, NULL, WUNTRACED) == child);
        call(10);
        CHECK(kill(child, SIGCONT) == 0);
    }
    kill_child(child);
}

/* Each child goes on with the maps half full, and makes 100 more calls after an exec. */
static void with_forks(void)
{
    for (long i = 0; i < count; i++) {
        call(100);
        if (!fork()) {
            call(100);
            shared->begun += 100;
            shared->ended += 100;
            execl("/proc/self/exe", "updates", "quietly", "100", NULL);
        }
    }
    for (int status; wait(&status) > 0;)
        CHECK(status == 0);
}

static void *call_together(void *times)
{
    pthread_barrier_wait(&all_started);
    call((long)times);
    return NULL;
}

static void in_threads(int width, long times)
{
    pthread_t threads[MOST_THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    pthread_barrier_init(&all_started, NULL, width);
    for (int i = 0; i < width; i++)
        CHECK(pthread_create(&threads[i], &small, call_together, (void *)times) == 0);
    for (int i = 0; i < width; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    pthread_barrier_destroy(&all_started);
}

static void in_a_crowd(void)
{
    in_threads(MOST_THREADS, count);
}

static void in_brief_threads(void)
{
    for (long i = 0; i < count / 4; i++)
        in_threads(4, 3);
}

static void in_four_threads(void)
{
    in_threads(4, count);
}

static void alone(void)
{
    call(count);
}

static const struct way {
    const char *name;
    void (*run)(void);
} ways[] = {
    {"timer", under_timer}, {"longjmp", with_jumps},     {"cancel", with_cancellations},
    {"kill", with_kills},   {"stop", with_stops},        {"fork", with_forks},
    {"crowd", in_a_crowd},  {"brief", in_brief_threads}, {"four", in_four_threads},
    {"alone", alone},       {"quietly", alone},
};

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    count = atol(argv[2]);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const struct way *way = ways;
    while (strcmp(way->name, argv[1]) != 0)
        way++;
    way->run();
    if (strcmp(way->name, "quietly") != 0)
        fprintf(stderr, "begun=%ld ended=%ld\n", shared->begun, shared->ended);
    return 0;
}
