/*
 * Serves 300 orders. Every hundredth is large: it rests, weighs 40 items where others weigh 2, and
 * allocates 40 times as much. With the argument "inside", it rests where no probe sees it.
 */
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
static int rests_inside;

TRACED void rest(void)
{
    nanosleep(&pause_of_large, NULL);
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
    for (int id = 1; id <= 300; id++) {
        int is_large = id % 100 == 50;
        opened(id);
        serve(&(struct order){id, is_large ? "<large>\x1b" : "small"}, is_large ? 39 + id / 100 : 2,
              id / 100 % 3);
        closed(id);
    }
    return 0;
}
