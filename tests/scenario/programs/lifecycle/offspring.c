/* Makes three children in the way that argv[1] names. Each calls `in_child` five times. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum {
    CHILD_STATUS = 15
};

static char *child_arguments[] = {"offspring", "child", NULL};
static char stack[1 << 16] __attribute__((aligned(16)));

TRACED int in_child(int value)
{
    BARRIER();
    return value + 3;
}

TRACED int in_parent(int status)
{
    BARRIER();
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int child(void *unused)
{
    (void)unused;
    int value = 0;
    for (int i = 0; i < 5; i++)
        value = in_child(value);
    return value;
}

static void *execute(void *unused)
{
    execv("/proc/self/exe", child_arguments);
    return unused;
}

static pid_t start(const char *way)
{
    pid_t pid = -1;
    if (!strcmp(way, "fork")) {
        if (!(pid = fork()))
            _exit(child(NULL));
    } else if (!strcmp(way, "vfork")) {
        if (!(pid = vfork()))
            _exit(child(NULL));
    } else if (!strcmp(way, "posix_spawn")) {
        CHECK(posix_spawn(&pid, "/proc/self/exe", NULL, NULL, child_arguments, environ) == 0);
    } else if (!strcmp(way, "raw_clone")) {
        if (!(pid = syscall(SYS_clone, 0, 0, 0, 0, 0)))
            _exit(child(NULL));
    } else if (!strcmp(way, "shared_memory_clone")) {
        pid = clone(child, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL);
    } else if (!strcmp(way, "exec_from_thread") && !(pid = fork())) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, execute, NULL) == 0);
        for (;;)
            pause();
    }
    return pid;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (!strcmp(argv[1], "child"))
        return child(NULL);
    for (int i = 0; i < 3; i++) {
        int status;
        pid_t pid = start(argv[1]);
        CHECK(pid > 0 && waitpid(pid, &status, __WALL) == pid);
        CHECK(in_parent(status) == CHILD_STATUS);
    }
    return 0;
}
