/*
 * A server that has forked two generations before anybody attaches. Each line of stdin has every
 * process call work() 100 times. With an argument, it calls work() and getppid() in turn instead.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

TRACED void work(void)
{
    BARRIER();
}

/* Each order goes down the generations, and its answer comes back up. */
static void serve(int orders, int answers, int generations)
{
    int down[2], up[2];
    char byte;
    if (generations) {
        CHECK(pipe(down) == 0 && pipe(up) == 0);
        if (!fork()) {
            close(down[1]);
            serve(down[0], up[1], generations - 1);
            _exit(0);
        }
    }
    while (read(orders, &byte, 1) == 1) {
        for (int i = 0; i < 100; i++)
            work();
        if (generations)
            CHECK(write(down[1], &byte, 1) == 1 && read(up[0], &byte, 1) == 1);
        CHECK(write(answers, &byte, 1) == 1);
    }
    if (generations)
        CHECK(close(down[1]) == 0 && wait(NULL) > 0);
}

static void *work_under_a_name(void *unused)
{
    char byte;
    pthread_setname_np(pthread_self(), "worker");
    work();
    CHECK(read(STDIN_FILENO, &byte, 1) == 0);
    return unused;
}

int main(int count, char **words)
{
    pthread_t thread;
    if (count == 1) {
        serve(STDIN_FILENO, STDOUT_FILENO, 2);
    } else if (strcmp(words[1], "name") == 0) {
        CHECK(pthread_create(&thread, NULL, work_under_a_name, NULL) == 0);
        pthread_join(thread, NULL);
    } else {
        CHECK(write(STDOUT_FILENO, "\n", 1) == 1);
        for (;;) {
            work();
            getppid();
            usleep(200);
        }
    }
    return 0;
}
