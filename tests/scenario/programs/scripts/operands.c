/* Calls work() with each three numbers of stdin, a pointer to them, and the number of their line.
 */
#include <stdint.h>

#include "check.h"

TRACED void work(int64_t a, int64_t b, int64_t c, const int64_t *all, int64_t line)
{
    __asm__ volatile("" ::"r"(a), "r"(b), "r"(c), "r"(all), "r"(line) : "memory");
}

/* It goes through them many times, since only a hit that is like an earlier one is a usual one. */
int main(int argc, char **argv)
{
    static int64_t rows[1000][3];
    int count = 0;
    while (scanf("%ld %ld %ld", &rows[count][0], &rows[count][1], &rows[count][2]) == 3)
        count++;
    CHECK(argc == 2);
    for (int round = atoi(argv[1]); round > 0; round--)
        for (int i = 0; i < count; i++)
            work(rows[i][0], rows[i][1], rows[i][2], rows[i], i);
    return 0;
}
