/* Code that makes an optimiser move, split, fold and drop its variables. All are initialised. */
#include "check.h"

#include <stdint.h>
#include <string.h>

struct pair {
    int first;
    long second;
};

struct mixed {
    float ratio;
    short count;
    double mean;
};

enum state {
    IDLE,
    BUSY,
    DONE
};

volatile long sink;
volatile int three = 3;

TRACED static long opaque(long value)
{
    sink = value;
    return value + 1;
}

static inline int clamp(int value, int low, int high)
{
    int raised = value < low ? low : value;
    sink = raised;
    return raised > high ? high : raised;
}

static inline void scale(struct pair *pair, int factor)
{
    pair->first *= factor;
    pair->second += opaque(factor);
}

TRACED static long only_at_entry(int number, double real, const char *text)
{
    long kept = opaque(7);
    opaque(kept);
    return kept;
}

TRACED static long in_pieces(struct pair pair, struct mixed mixed)
{
    struct pair copy = {pair.first + 1, pair.second * 2};
    scale(&copy, mixed.count);
    sink = copy.first;
    double product = mixed.ratio * mixed.mean;
    sink = (long)product;
    return copy.second + opaque(copy.first);
}

TRACED static double loops(const int *values, unsigned count)
{
    double total = 0;
    unsigned char checksum = 0;
    for (unsigned i = 0; i < count; i++) {
        int value = clamp(values[i], -2, 40);
        int doubled = value * 2;
        unsigned shifted = (unsigned)value >> 3;
        int64_t widened = (int64_t)value - 5;
        float half = (float)value / 2;
        checksum = (unsigned char)(checksum * 31 + value);
        total += (double)opaque(value);
    }
    sink = checksum;
    return total;
}

TRACED static int states(int input)
{
    enum state state = IDLE;
    const int limit = 100;
    int steps[3] = {input, input + 1, input - 9};
    const char *label = "start";
    if (input > 2) {
        state = BUSY;
        label = "busy";
        opaque(steps[1]);
    }
    int smaller = input < limit ? input : limit;
    int magnitude = steps[2] < 0 ? -steps[2] : steps[2];
    opaque(state);
    state = DONE;
    sink = (long)strlen(label);
    return steps[0] + steps[2];
}

int main(void)
{
    static const int values[] = {-7, 19, 300, 4};
    int seed = three;
    only_at_entry(42, 2.5, "entry");
    only_at_entry(seed, -0.25, NULL);
    in_pieces((struct pair){seed, -4}, (struct mixed){1.5F, 6, 8.25});
    loops(values, (unsigned)seed + 1);
    states(seed);
    states(seed - 2);
    return 0;
}
