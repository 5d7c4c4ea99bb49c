/* Two threads each free, argv[1] times, the block that the other has only just allocated. */
#include "check.h"

#include <pthread.h>

static void *slot;
static long rounds;

TRACED static void *hand_over(void *unused)
{
    for (long i = 0; i < rounds; i++)
        free(__atomic_exchange_n(&slot, malloc(16), __ATOMIC_SEQ_CST));
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    rounds = atol(argv[1]);
    pthread_t other;
    CHECK(pthread_create(&other, NULL, hand_over, NULL) == 0);
    hand_over(NULL);
    CHECK(pthread_join(other, NULL) == 0);
    free(slot);
    return 0;
}
