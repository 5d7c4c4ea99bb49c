/* Threads that recurse, compute, allocate and sleep, so that a timeline has something of each kind.
 * With an argument, one more thread is still asleep in a call when the program exits. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define WORKERS 3
#define ROUNDS 8

static sem_t idler_started;

static unsigned job_recurse(unsigned n)
{
    return n < 2 ? n : job_recurse(n - 1) + job_recurse(n - 2);
}

static long cpu_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* It uses a fixed amount of CPU time, so that it is sampled however fast the machine is. */
static void job_compute(void)
{
    for (long end = cpu_time_ns() + 4000000; cpu_time_ns() < end;) {
        for (volatile int turn = 0; turn < 10000; turn++) {
        }
    }
}

static void job_nap(void)
{
    usleep(5000);
}

static void job_round(size_t bytes)
{
    void *volatile block = malloc(bytes);
    job_recurse(9);
    job_compute();
    job_nap();
    free(block);
}

static void *job_work(void *unused)
{
    for (size_t round = 1; round <= ROUNDS; round++)
        job_round(round * 1000);
    return unused;
}

static void *job_idle(void *unused)
{
    sem_post(&idler_started);
    pause();
    return unused;
}

static void job_supervise(void)
{
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, job_work, NULL);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        pthread_t idler;
        sem_init(&idler_started, 0, 0);
        pthread_create(&idler, NULL, job_idle, NULL);
        sem_wait(&idler_started);
    }
    job_supervise();
}
