/* Runs argv[1] waves of argv[2] threads at once, and checks that later waves take no more memory.
 */
#include <pthread.h>

#include "check.h"

static pthread_barrier_t all_started;

TRACED void meet(void)
{
    pthread_barrier_wait(&all_started);
    BARRIER();
}

TRACED void *thread_main(void *argument)
{
    meet();
    return argument;
}

static long resident_pages(void)
{
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    return pages;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int waves = atoi(argv[1]), width = atoi(argv[2]);
    pthread_t threads[width];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    pthread_barrier_init(&all_started, NULL, width);

    long halfway = 0;
    for (int wave = 0; wave < waves; wave++) {
        for (int i = 0; i < width; i++)
            CHECK(pthread_create(&threads[i], &small, thread_main, &threads[i]) == 0);
        for (int i = 0; i < width; i++) {
            void *result;
            CHECK(pthread_join(threads[i], &result) == 0 && result == &threads[i]);
        }
        if (wave == waves / 2)
            halfway = resident_pages();
    }
    CHECK(resident_pages() - halfway < waves * width / 4);
    return 0;
}
