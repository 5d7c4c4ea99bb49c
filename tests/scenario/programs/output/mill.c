/* mill ROUNDS: spends its time in grind, and most of that in the inlined mix. */
#include <stdlib.h>

static volatile unsigned flour;

static inline __attribute__((always_inline)) unsigned mix(unsigned grain)
{
    for (int turn = 0; turn < 200; turn++)
        flour = flour / (grain | 1) + turn; /* mixed */
    return flour;
}

__attribute__((noinline)) unsigned grind(int rounds)
{
    unsigned sum = 0;
    for (int round = 0; round < rounds; round++) {
        sum += mix(round); /* inlined */
        if (round % 100 == 7)
            flour = rand(); /* seldom */
        if (round == 2000000000)
            abort(); /* never */
    }
    return sum;
}

int main(int argc, char **argv)
{
    flour = grind(atoi(argv[argc - 1]));
    return 0;
}
