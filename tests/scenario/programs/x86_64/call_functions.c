/*
 * Calls the first argv[1] functions of write_functions.c once each, in each of argv[2] threads and
 * then in a child. With no threads, only the main one calls them. While all the threads are alive,
 * writes to stderr how many KiB of memory are resident.
 */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

extern const char functions[];

static long count;
static pthread_barrier_t barrier;

static void call_all(void)
{
    for (long i = 0; i < count; i++)
        CHECK(((int (*)(int))(functions + 16 * i))(1) == i + 1);
}

static void *call_and_wait(void *unused)
{
    call_all();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void report_memory(void)
{
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*d %ld", &pages) == 1);
    fprintf(stderr, "resident=%ld\n", pages * 4);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    count = atol(argv[1]);
    int width = atoi(argv[2]);
    if (!width) {
        call_all();
        return 0;
    }
    pthread_t threads[width];
    pthread_barrier_init(&barrier, NULL, width + 1);
    for (int i = 0; i < width; i++)
        CHECK(pthread_create(&threads[i], NULL, call_and_wait, NULL) == 0);
    pthread_barrier_wait(&barrier);
    report_memory();
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < width; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);

    int status;
    if (!fork()) {
        call_all();
        _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
    return 0;
}
