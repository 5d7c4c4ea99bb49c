/* `triggers PART` does a known amount of one kind of work, as root in the guest, and prints the
 * facts that vary from run to run. This file has the parts that are about processes. */
#include "triggers.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/sysinfo.h>
#include <time.h>

static void do_exec(void)
{
    MUST(execl("/bin/true", "true", "two words", "-x", NULL));
}

static void do_kill(void)
{
    MUST(kill(getpid(), SIGWINCH));
    kill(999999, SIGUSR1);
}

static void do_setuid(void)
{
    setfsuid(11);
    MUST(setresuid(12, 0, 13));
    MUST(setuid(14));
    if (setuid(0) == 0)
        exit(1);
}

static void do_capabilities(void)
{
    MUST(chroot("/"));
    MUST(sethostname("guest", 5));
}

static void do_sleeps(void)
{
    const struct timespec times[] = {{0, 25000000}, {0, 0}, {1, 2000000}};
    for (int i = 0; i < 3; i++)
        MUST(syscall(SYS_nanosleep, &times[i], NULL));
}

static void do_syscalls(void)
{
    for (int i = 0; i < 20000; i++)
        getsid(0);
}

static void do_forks(void)
{
    for (int i = 0; i < 100; i++) {
        pid_t child = MUST(fork());
        if (!child)
            _exit(0);
        status_of(child);
    }
}

/* Four processes want one CPU for two seconds. */
static void do_crowd(void)
{
    for (int i = 0; i < 4; i++) {
        if (MUST(fork()))
            continue;
        alarm(2);
        for (;;) {
        }
    }
    while (wait(NULL) > 0) {
    }
}

/* Each of 1,000 sleeps ends with a wait for the CPU. */
static void do_wakeups(void)
{
    for (int i = 0; i < 1000; i++)
        usleep(1000);
}

static void do_loads(void)
{
    for (int i = 0; i < 30; i++, usleep(100000)) {
        struct sysinfo info;
        MUST(sysinfo(&info));
        printf("loads%d", i);
        for (int j = 0; j < 3; j++)
            printf(" %lu.%03lu", info.loads[j] >> 16, (info.loads[j] & 0xffff) * 1000 >> 16);
        printf("\n");
    }
}

static void *run_job(void *unused)
{
    return unused;
}

static void do_threads(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        MUST(-pthread_create(&threads[i], NULL, run_job, NULL));
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void do_readline(void)
{
    static const char typed[] = "true 'two words'\nexit\n";
    int ends[2];
    MUST(pipe(ends));
    MUST(write(ends[1], typed, strlen(typed)));
    MUST(dup2(ends[0], STDIN_FILENO));
    MUST(execl("/bin/bash", "bash", "--norc", "-i", NULL));
}

#define PART(name)       \
    {                    \
#name, do_##name \
    }

static const struct {
    const char *name;
    void (*run)(void);
} parts[] = {
    PART(exec),     PART(kill),     PART(setuid), PART(capabilities), PART(sleeps),
    PART(syscalls), PART(forks),    PART(crowd),  PART(wakeups),      PART(loads),
    PART(threads),  PART(readline), PART(files),  PART(syncs),        PART(block),
    PART(md),       PART(xfs),      PART(swap),   PART(oom),          PART(tcp),
    PART(backlog),  PART(drop),     PART(unix),   PART(lookups),      PART(tls),
};

int main(int argc, char **argv)
{
    cpu_set_t second = {0};
    CPU_SET(1, &second);
    MUST(sched_setaffinity(0, sizeof second, &second));
    tell("pid", getpid());
    tell("parent", getppid());
    for (size_t i = 0; argc == 2 && i < sizeof parts / sizeof *parts; i++) {
        if (strcmp(argv[1], parts[i].name) == 0) {
            parts[i].run();
            raise(SIGSTOP); /* so that a tracer can still look up the names of its code */
            return 0;
        }
    }
    return 2;
}
