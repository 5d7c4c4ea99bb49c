/* orders PRICES LEAKS EXTRAS: calls price, leaks a block of 24 bytes, and calls extra that often.
 * Aborts if EXTRAS is negative.
 */
#include "check.h"

static void *volatile block;

TRACED int price(const char *kind, int item)
{
    return kind[0] + item;
}

TRACED void leak(void)
{
    block = malloc(24);
}

TRACED void tidy(void)
{
    block = malloc(100);
    free(block);
}

TRACED int extra(int item)
{
    return item * 3;
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    static volatile int sum;
    for (int i = 0; i < atoi(argv[1]); i++)
        sum += price(i % 2 ? "caf\xc3\xa9" : "t\xe9 \"x\"", i);
    for (int i = 0; i < atoi(argv[2]); i++)
        leak();
    for (int i = 0; i < atoi(argv[3]); i++)
        sum += extra(i);
    tidy();
    if (atoi(argv[3]) < 0)
        abort();
    return 0;
}
