/* Each way in which the calling convention passes and returns a value, and each way out of a call.
 */
#include "check.h"

#include <complex.h>
#include <setjmp.h>
#include <string.h>
#include <unistd.h>

struct empty {
};

struct mixed {
    int number;
    float ratio;
    double mean;
};

struct doubles {
    double x, y;
};

struct large {
    long words[5];
};

volatile long sink;
static jmp_buf escape;

TRACED static struct mixed pass_mixed(struct empty nothing, struct mixed mixed, char letter)
{
    sink = (long)sizeof nothing + letter;
    mixed.number++;
    return mixed;
}

TRACED static struct doubles pass_doubles(float first, struct doubles both)
{
    BARRIER();
    return (struct doubles){both.y + first, both.x};
}

TRACED static struct large pass_large(int before, struct large large, long after)
{
    BARRIER();
    large.words[0] = before + after;
    return large;
}

TRACED static long double pass_many(long a, long b, long c, long d, long e, __int128 wide,
                                    short last, long double extended)
{
    sink = a + b + c + d + e + (long)wide + last;
    return extended * 2;
}

TRACED static double complex pass_complex(float complex value)
{
    BARRIER();
    return value * 2;
}

TRACED static int factorial(int n)
{
    int result = n < 2 ? 1 : n * factorial(n - 1);
    BARRIER();
    return result;
}

TRACED static int fill(char *buffer, int wanted)
{
    memcpy(buffer, "abcdefgh", (size_t)wanted);
    wanted--;
    sink = wanted;
    return wanted;
}

TRACED static int twice(int value)
{
    return 2 * value;
}

TRACED static int jumps_on(int value)
{
    return twice(value + 1);
}

static int negate(int value)
{
    return -value;
}

int (*volatile elsewhere)(int) = negate;

TRACED static int jumps_away(int value)
{
    return elsewhere(value);
}

TRACED static int leaves(int value)
{
    if (value)
        longjmp(escape, 1);
    return 0;
}

TRACED static int waits(int milliseconds)
{
    usleep((useconds_t)milliseconds * 1000);
    sink = twice(milliseconds);
    return milliseconds;
}

int main(void)
{
    char buffer[16] = "";
    pass_mixed((struct empty){}, (struct mixed){7, 0.5F, -2.25}, 'A');
    pass_doubles(1.5F, (struct doubles){3, 4});
    pass_large(1, (struct large){{9, 8, 7, 6, 5}}, 2);
    pass_many(1, 2, 3, 4, 5, (__int128)1 << 70, -6, 1.25L);
    pass_complex(1 + 2 * I);
    factorial(5);
    fill(buffer, 4);
    jumps_on(10);
    jumps_away(3);
    if (!setjmp(escape))
        leaves(1);
    leaves(0);
    waits(0);
    waits(150);
    return 0;
}
