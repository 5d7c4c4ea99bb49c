/* Lines that an optimiser merges, skips or gives to a clone. */
#include <stdio.h>

#include "check.h"

static int grade(int number)
{
    if (number % 14 == 0)
        return 3;
    else if (number % 7 == 0)
        return 2;
    else if (number % 2 == 0)
        return 1;
    return 0;
}

static int halvings(long number)
{
    int steps = 0;
    while (number != 1) {
        if (number & 1)
            number = 3 * number + 1;
        else
            number /= 2;
        steps++;
    }
    return steps;
}

static int price(int level)
{
    int sum = 0;
    switch (level) {
    case 0:
        sum = 7;
        break;
    case 1:
    case 2:
        sum = 30;
        /* fall through */
    case 3:
        sum += 2;
        break;
    }
    return sum;
}

__attribute__((noinline)) static int step(int number, const int *base)
{
    BARRIER();
    return number * *base;
}

__attribute__((noinline)) int walk(int count, const int *base)
{
    int sum = 0;
    for (int i = 0; i < count; i++)
        sum += step(i % 5 == 3 ? 4 : i, base); /* cloned */
    free(malloc(sum & 255));
    return sum;
}

int main(int count, char **words)
{
    int total = !words;
    for (int i = 1; i <= 100; i++) {
        int level = grade(i);
        total += price(level);
        if ((level == 0 && i % 3 == 0) || i == 98)
            continue;
        total += halvings(i);
    }
    for (int i = 0; i < 10; i++)
        total += walk(99 + count, &count);
    printf("%d\n", total);
    return 0;
}
