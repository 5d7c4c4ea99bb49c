/*
 * Threads that sleep in a function which uses alloca, with the frames of finished calls still lying
 * in the room that it made. Each prints its role and its id. With the argument "timeout", they wait
 * in a way that a stop would disturb.
 */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
/* Unlike recv, syscall does not save the frame pointer. */
#define SLEEP_IN(room) KEEP(syscall(SYS_recvfrom, quiet[0], room, 1, 0, NULL, NULL))

static int quiet[2];
static sem_t introduced;
static volatile size_t large = 9000;

static void introduce(const char *role)
{
    printf("%s %.0f\n", role, (double)syscall(SYS_gettid));
    fflush(stdout);
    sem_post(&introduced);
}

NOINLINE static void wait_with_room(void)
{
    SLEEP_IN(alloca(large));
}

static void (*volatile waiter)(void) = wait_with_room;

static int compare(const void *a, const void *b)
{
    char text[30];
    snprintf(text, sizeof text, "%f", (double)*(const int *)a);
    KEEP(text);
    return *(const int *)a - *(const int *)b;
}

static void *printer(void *unused)
{
    introduce("printer");
    SLEEP_IN(alloca(large));
    return unused;
}

static void *sorter(void *unused)
{
    int numbers[] = {3, 1, 2, 0};
    introduce("sorter");
    qsort(numbers, 4, sizeof *numbers, compare);
    SLEEP_IN(alloca(large));
    return unused;
}

static void *by_name(void *unused)
{
    introduce("by_name");
    wait_with_room();
    return unused;
}

static void *by_pointer(void *unused)
{
    introduce("by_pointer");
    waiter();
    return unused;
}

NOINLINE static void descend(size_t size, int depth, int sleeps)
{
    char *room = alloca(size);
    KEEP(room);
    if (depth)
        descend(size, depth - 1, sleeps);
    else if (sleeps)
        SLEEP_IN(room);
    KEEP(room);
}

static void *returner(void *unused)
{
    introduce("returner");
    descend(16, 30, 0);
    descend(large, 0, 1);
    return unused;
}

int main(int count, char **words)
{
    void *(*const roles[])(void *) = {printer, sorter, by_name, by_pointer, returner};
    KEEP(words);
    socketpair(AF_UNIX, SOCK_STREAM, 0, quiet);
    if (count > 1)
        setsockopt(quiet[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){3600, 0},
                   sizeof(struct timeval));
    sem_init(&introduced, 0, 0);
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++) {
        pthread_create(&(pthread_t){0}, NULL, roles[i], NULL);
        sem_wait(&introduced);
    }
    puts("ready");
    fflush(stdout);
    pause();
    return 0;
}
