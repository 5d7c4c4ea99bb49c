/* descent DEPTH COUNT: calls leaf() COUNT times, from two places that are DEPTH frames deep. */
#include <stdlib.h>

#define FRAME __attribute__((noipa))

FRAME void leaf(void)
{
    __asm__ volatile("nop; nop; nop; nop; nop");
}

FRAME static void descend(long depth, long count)
{
    if (depth) {
        descend(depth - 1, count);
    } else {
        for (long i = 0; i < count; i += 2) {
            leaf();
            leaf();
        }
    }
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    descend(strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10));
    return 0;
}
