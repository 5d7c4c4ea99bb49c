/*
 * Two threads take two locks in opposite orders, and never wake. The program then says "stuck", and
 * ends at the end of its input.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t first_is_held;

__attribute__((noipa)) static void transfer(int from)
{
    pthread_mutex_lock(&locks[from]);
    pthread_barrier_wait(&first_is_held);
    pthread_mutex_lock(&locks[!from]); /* stuck */
    puts("done");
}

static void *teller(void *argument)
{
    pthread_setname_np(pthread_self(), "teller");
    transfer(argument != NULL);
    return argument;
}

int main(void)
{
    pthread_barrier_init(&first_is_held, NULL, 3);
    pthread_t thread;
    pthread_create(&thread, NULL, teller, NULL);
    pthread_create(&thread, NULL, teller, &thread);
    pthread_barrier_wait(&first_is_held);
    usleep(200000);
    puts("stuck");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
