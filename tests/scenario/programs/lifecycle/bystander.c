/*
 * bystander exec COMMAND... or bystander dlopen LIBRARY: a child does that, while this process goes
 * round taking a signal, starting a thread and forking. Once the child has ended, it prints the
 * number of rounds, the most of them that fell within one ptrace stop of the child, and the longest
 * round in milliseconds.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

TRACED void *step(void *argument)
{
    BARRIER();
    return argument;
}

static void on_signal(int number)
{
    (void)number;
    step(NULL);
}

static void go_round(void)
{
    CHECK(raise(SIGUSR1) == 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, step, NULL) == 0 && pthread_join(thread, NULL) == 0);
    pid_t child = fork();
    if (!child)
        _exit(step(NULL) != NULL);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* A number that differs from one ptrace stop of the process to the next, or -1 if it is at none. */
static long stop_of(pid_t pid)
{
    char text[8192];
    snprintf(text, sizeof text, "/proc/%d/status", pid);
    FILE *file = fopen(text, "r");
    CHECK(file);
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    const char *key = "\nvoluntary_ctxt_switches:", *line = strstr(text, key);
    return line && strstr(text, "\nState:\tt") ? atol(line + strlen(key)) : -1;
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    signal(SIGUSR1, on_signal);
    pid_t child = fork();
    if (!child) {
        CHECK(freopen("/dev/null", "w", stdout));
        if (strcmp(argv[1], "exec") == 0)
            execvp(argv[2], argv + 2);
        _exit(!dlopen(argv[2], RTLD_LAZY));
    }
    long rounds = 0, within_stop = 0, most_within_stop = 0;
    double longest = 0;
    int status;
    for (long stop = -1; !waitpid(child, &status, WNOHANG); rounds++) {
        double start = now_ms();
        go_round();
        double taken = now_ms() - start;
        longest = taken > longest ? taken : longest;
        long before = stop;
        stop = stop_of(child);
        within_stop = stop >= 0 && stop == before ? within_stop + 1 : 0;
        most_within_stop = within_stop > most_within_stop ? within_stop : most_within_stop;
    }
    CHECK(status == 0);
    printf("%ld %ld %f\n", rounds, most_within_stop, longest);
    return 0;
}
