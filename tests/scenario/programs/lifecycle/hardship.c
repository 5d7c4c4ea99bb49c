/* Processes that are hard to follow. The first argument names the way. */
#include "check.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

TRACED int work(int value)
{
    BARRIER();
    return value * 3 + 1;
}

static void await_children(void)
{
    for (int status; wait(&status) > 0;)
        CHECK(status == 0);
}

static void await_end_of(int ends[2])
{
    char byte;
    close(ends[1]);
    CHECK(read(ends[0], &byte, 1) == 0);
    close(ends[0]);
}

static void await_freedom(void)
{
    for (char text[4096] = ""; !strstr(text, "TracerPid:\t0"); usleep(1000)) {
        FILE *status = fopen("/proc/thread-self/status", "r");
        text[fread(text, 1, sizeof text - 1, status)] = 0;
        fclose(status);
    }
}

static void crowd(int count)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (int i = 0; i < count; i++)
        if (fork() == 0) {
            work(i);
            await_end_of(ends);
            _exit(0);
        }
    close(ends[1]);
    await_children();
}

/* The pipe ends only when every child of the one that was killed has run. */
static void killed_while_forking(int rounds)
{
    for (int i = 0; i < rounds; i++) {
        int ends[2];
        CHECK(pipe(ends) == 0);
        pid_t forker = fork();
        while (forker == 0)
            if (fork() == 0)
                _exit(0);
        usleep(500 + i * 37 % 1000);
        kill(forker, SIGKILL);
        await_end_of(ends);
        waitpid(forker, NULL, 0);
        work(i);
    }
}

static void *breed(void *unused)
{
    for (pthread_t thread;;)
        if (pthread_create(&thread, NULL, (void *(*)(void *))(void *)pause, NULL) != 0)
            return unused;
}

static void ends_while_making_threads(int rounds, const char *program)
{
    for (int i = 0; i < rounds; i++) {
        if (fork() == 0) {
            pthread_t thread;
            for (int j = 0; j < 3; j++)
                pthread_create(&thread, NULL, breed, NULL);
            usleep(i * 37 % 500);
            if (program)
                execl(program, program, NULL);
            _exit(0);
        }
        await_children();
        work(i);
    }
}

static void *compare_code(void *before)
{
    kill(getppid(), SIGUSR1);
    await_freedom();
    int (*volatile code)(int) = work;
    puts(memcmp(before, code, 8) ? "changed" : "restored");
    exit(0);
}

static void without_leader(void)
{
    static unsigned char before[8];
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (fork()) {
        sigwaitinfo(&signals, NULL);
        usleep(50000);
        return;
    }
    extern const char __executable_start[];
    FILE *file = fopen("/proc/self/exe", "r");
    fseek(file, (const char *)work - __executable_start, SEEK_SET);
    CHECK(fread(before, sizeof before, 1, file) == 1);
    pthread_t thread;
    pthread_create(&thread, NULL, compare_code, before);
    pthread_exit(NULL);
}

static void undumpable_child_loads(const char *library)
{
    prctl(PR_SET_DUMPABLE, 0);
    if (fork() == 0)
        _exit(!dlopen(library, RTLD_NOW));
    await_children();
}

/* Data takes the place of a library's code, and the process outlives the run. */
static void undumpable_unloads(const char *library)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (fork()) {
        await_end_of(ends);
        return;
    }
    void *handle = dlopen(library, RTLD_NOW);
    char *page = (char *)((size_t)dlsym(handle, "twice") & -4096UL);
    prctl(PR_SET_DUMPABLE, 0);
    dlclose(handle);
    CHECK(mmap(page, 4096, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == page);
    close(ends[1]);
    await_freedom();
    static const char zeros[4096];
    puts(memcmp(page, zeros, sizeof zeros) ? "changed" : "untouched");
}

int main(int count, char **arguments)
{
    const char *way = arguments[1];
    if (!strcmp(way, "crowd"))
        crowd(atoi(arguments[2]));
    else if (!strcmp(way, "killed_while_forking"))
        killed_while_forking(atoi(arguments[2]));
    else if (!strcmp(way, "ends_while_making_threads"))
        ends_while_making_threads(atoi(arguments[2]), arguments[3]);
    else if (!strcmp(way, "without_leader"))
        without_leader();
    else if (!strcmp(way, "undumpable_child_loads"))
        undumpable_child_loads(arguments[2]);
    else
        undumpable_unloads(arguments[2]);
    return count < 2;
}
