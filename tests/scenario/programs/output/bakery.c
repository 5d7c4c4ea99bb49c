/*
 * Three threads that recurse, compute, sleep, wait for a lock, allocate and leak, each at its own
 * pace, so that any range of the run cuts calls and waits of every kind.
 *
 *   bakery ROUNDS
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define BAKERS 3

static pthread_mutex_t oven = PTHREAD_MUTEX_INITIALIZER;
static volatile long effort;
static void *volatile crumb;
static int rounds;

static inline __attribute__((always_inline)) void press(int times)
{
    for (int i = 0; i < times; i++)
        effort += i; /* pressed */
}

static void (*volatile press_out_of_line)(int) = press;

KEPT static void knead(int times)
{
    press(times);
    press(times / 2);
    press_out_of_line(times / 8);
    effort++;
}

KEPT static void fold(int layers)
{
    knead(20000);
    if (layers)
        fold(layers - 1);
    if (layers > 1)
        fold(layers - 2);
    effort++;
}

KEPT static void rest(int turns);

KEPT static void rise(int turns)
{
    usleep(300);
    if (turns)
        rest(turns - 1);
    effort++;
}

KEPT static void rest(int turns)
{
    knead(50000);
    rise(turns);
    effort++;
}

KEPT static char *shape(size_t size)
{
    char *loaf = malloc(size); /* shaped */
    memset(loaf, 1, size);
    return loaf;
}

KEPT static void spill(size_t size)
{
    crumb = malloc(size); /* spilt */
    effort++;
}

KEPT static void bake(int order)
{
    char *loaf = shape(1000 + (37 * order));
    pthread_mutex_lock(&oven);
    usleep(500); /* baking */
    pthread_mutex_unlock(&oven);
    if (order % 5 == 0)
        spill(13);
    free(loaf);
}

KEPT static void *baker(void *argument)
{
    int number = *(int *)argument;
    for (int order = 0; order < rounds; order++) {
        fold(2 + ((order + number) % 4));
        rise(number);
        bake(order);
    }
    if (rounds < 0)
        puts("closed"); /* never */
    return NULL;
}

int main(int argc, char **argv)
{
    rounds = argc > 1 ? atoi(argv[1]) : 1;
    pthread_t threads[BAKERS];
    int numbers[BAKERS];
    for (int i = 0; i < BAKERS; i++) {
        numbers[i] = i;
        pthread_create(&threads[i], NULL, baker, &numbers[i]);
    }
    for (int i = 0; i < BAKERS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
