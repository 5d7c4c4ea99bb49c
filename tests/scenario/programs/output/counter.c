/*
 * Serves 300 orders. Every hundredth is large: it rests, weighs 40 items where others weigh 2, and
 * allocates 40 times as much. With the argument "inside", it rests where no probe sees it.
 * With "naps", main sleeps for a moment now and then.
 * With "lock", its rest is a wait for a mutex that another thread holds for twice as long.
 */
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

struct order {
    int id;
    const char *size;
};

static const struct timespec pause_of_large = {.tv_nsec = 150000000};
static void *volatile parcel;
static volatile int weight;
static int rests_inside, waits_for_lock;
static pthread_mutex_t store = PTHREAD_MUTEX_INITIALIZER;
static volatile int is_held;

static void *hold_store(void *unused)
{
    pthread_mutex_lock(&store);
    is_held = 1;
    /* In glibc, the word of a mutex is 2 once a thread waits for it. */
    while (*(volatile int *)&store != 2)
        usleep(1000);
    nanosleep(&pause_of_large, NULL);
    nanosleep(&pause_of_large, NULL);
    pthread_mutex_unlock(&store);
    return unused;
}

TRACED void rest(void)
{
    if (waits_for_lock) {
        pthread_mutex_lock(&store);
        pthread_mutex_unlock(&store);
    } else {
        nanosleep(&pause_of_large, NULL);
    }
    weight++;
}

TRACED void weigh(int items)
{
    if (items > 1)
        weigh(items - 1);
    weight++;
}

TRACED void pack(int items)
{
    parcel = malloc(100 * (size_t)items);
    free(parcel);
    if (items > 2 && !rests_inside)
        rest();
    weight++;
}

TRACED void opened(int id)
{
    weight += id;
}

TRACED void closed(int id)
{
    weight -= id;
}

TRACED int serve(const struct order *order, int items, int till)
{
    weigh(items);
    pack(items);
    if (items > 2 && rests_inside)
        nanosleep(&pause_of_large, NULL);
    return till;
}

int main(int argc, char **argv)
{
    rests_inside = argc > 1 && strcmp(argv[1], "inside") == 0;
    waits_for_lock = argc > 1 && strcmp(argv[1], "lock") == 0;
    for (int id = 1; id <= 300; id++) {
        int is_large = id % 100 == 50;
        pthread_t holder = 0;
        if (is_large && waits_for_lock) {
            CHECK(pthread_create(&holder, NULL, hold_store, NULL) == 0);
            while (!is_held)
                usleep(1000);
        }
        if (argc > 1 && strcmp(argv[1], "naps") == 0 && id % 10 == 0)
            usleep(1);
        opened(id);
        serve(&(struct order){id, is_large ? "<large>\x1b" : "small"}, is_large ? 39 + id / 100 : 2,
              id / 100 % 3);
        closed(id);
        if (is_held)
            CHECK(pthread_join(holder, NULL) == 0);
        is_held = 0;
    }
    return 0;
}
