/* Counts on getting the lowest free descriptor, while another thread starts many more. */
#include <pthread.h>
#include <unistd.h>

#include "check.h"

enum {
    THREADS = 600
};

static pthread_barrier_t all_started;
static volatile int is_over;

TRACED void *work(void *unused)
{
    pthread_barrier_wait(&all_started);
    return unused;
}

static void *start_threads(void *unused)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_started, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    is_over = 1;
    return unused;
}

int main(void)
{
    int lowest = dup(0);
    pthread_t starter;
    close(lowest);
    CHECK(pthread_create(&starter, NULL, start_threads, NULL) == 0);
    while (!is_over)
        CHECK(dup(0) == lowest && close(lowest) == 0);
    return 0;
}
