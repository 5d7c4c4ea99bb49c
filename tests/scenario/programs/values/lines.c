/* Control flow of many shapes. Each line with `hit` counts its own runs, which main prints. */
#include "check.h"

static volatile unsigned counts[200];
volatile int limit = 37;

TRACED static int count_line(int line)
{
    counts[line]++;
    return line;
}

#define hit() count_line(__LINE__)

#define TWO_STEPS(value)  \
    do {                  \
        limit += (value); \
        if (limit > 1000) \
            abort();      \
        limit -= (value); \
    } while (0)

static inline int helper(int value)
{
    hit();
    if (value % 3 == 0)
        return hit();
    return value;
}

TRACED static int add(int a, int b, int c)
{
    return a + b + c;
}

TRACED static int branches(int value)
{
    int total = 0;
    if (value & 1)
        total += hit();
    else
        total -= hit();
    switch (value % 7) {
    case 0:
        total += hit();
        /* falls through */
    case 1:
        total ^= hit();
        break;
    case 2:
    case 3:
        total *= hit();
        break;
    case 4:
        total |= hit();
        break;
    case 5:
        return hit();
    default:
        total &= hit();
    }
    // clang-format off
    hit(); TWO_STEPS(value);
    total += add(hit(),
                 helper(value),
                 limit);
    // clang-format on
    return total + helper(total);
}

TRACED static int loops(int count)
{
    int total = 0;
    for (int i = 0; i < count; i++) {
        total += hit();
        if (i % 4 == 1)
            continue;
        for (int j = 0; j < 3; j++) {
            hit();
            total += hit() * j;
        }
        if (total > 1000000)
            break;
    }
    int left = count;
    while (left > 5) {
        left -= 2;
        total -= hit();
    }
    do {
        total += hit();
    } while (--left > 0);
    return total;
}

int main(void)
{
    for (int i = 0; i < limit; i++) {
        branches(i);
        loops(i);
    }
    for (int line = 0; line < 200; line++)
        if (counts[line])
            printf("%d %u\n", line, counts[line]);
    return 0;
}
