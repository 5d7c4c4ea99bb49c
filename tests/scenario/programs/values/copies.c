/* Functions that the compiler inlines, clones and splits. Each counts its own calls. */
#include "check.h"

struct point {
    int x, y;
};

volatile int sink;
volatile int five = 5;
static int level = 1;

int other_file(int value);

static inline __attribute__((always_inline)) int inlined(int value)
{
    sink = value; /* inlined */
    return value * 3;
}

int (*volatile pointer)(int) = inlined;

static __attribute__((noinline)) int by_pieces(const struct point *point, int unused)
{
    sink = point->x;
    return point->y;
}

static __attribute__((noinline)) int by_constant(int value, int factor)
{
    sink = value * factor;
    return sink;
}

static int split(int value)
{
    if (__builtin_expect(value < 7, 1))
        return 0;
    for (int i = 0; i < value; i++)
        fprintf(stderr, "%d %d %d %d\n", i, value, sink, five);
    fprintf(stderr, "%d %d\n", sink, five);
    return sink;
}

int (*volatile split_pointer)(int) = split;

TRACED static int namesake(int value)
{
    return value + level++;
}

TRACED static long forgets(long value)
{
    namesake(0);
    sink = 0; /* forgets */
    return sink;
}

int main(void)
{
    int value = five;
    sink = inlined(value);
    sink = inlined(value + 1);
    sink = pointer(value + 2);

    struct point point = {value, five};
    sink = by_pieces(&point, 17);
    point.x = five + 1;
    sink = by_pieces(&point, 18);
    sink = by_constant(value, 9) + by_constant(five, 9);
    sink = split(value) + split(five + 2) + split(five + 3) + split_pointer(1) + split_pointer(9);
    sink = other_file(2);
    long (*volatile indirect)(long) = forgets;
    return (int)(indirect(1234) + indirect(value));
}
