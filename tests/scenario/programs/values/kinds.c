/* One value of each kind that C has. */
#include "check.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum colour {
    RED,
    GREEN = 5,
    BLUE = -2
};

struct flags {
    unsigned low : 3;
    int middle : 5;
    uint64_t wide : 40;
    bool on : 1;
};

struct node {
    int id;
    const char *name;
    struct node *next;
    double weight;
    enum colour colour;
    struct flags flags;
    short grid[2][3];
    char tag[8];
    union {
        int whole;
        uint8_t bytes[4];
    };
};

struct opaque;

long global = -7;
static volatile unsigned file_static = 0xfffffff0;
_Thread_local int per_thread = 11;
int table[300];
char long_text[3000];
__int128 huge;
volatile int sink;

TRACED static void use(const void *pointer)
{
    __asm__ volatile("" : : "r"(pointer) : "memory");
}

TRACED static int inspect(struct node *node, int *values, int from, int to, void *raw)
{
    static int calls;
    int sized[to];
    for (int i = 0; i < to; i++)
        sized[i] = i * i;
    calls++;
    use(sized);
    use(&calls); /* inspect */
    use(raw), use(sized);
    return node->id + values[from] + to;
}

TRACED static double reals(float single, double twice, long double extended, double odd)
{
    sink = (int)(single + twice + extended + isnan(odd));
    return single * twice;
}

int main(void)
{
    struct node last = {.id = 2, .colour = 9};
    struct node first = {1,
                         "first \033[31m\xff",
                         &last,
                         2.5,
                         BLUE,
                         {5, -3, 0x123456789a, true},
                         {{1, 2, 3}, {4, 5, -6}},
                         "tag",
                         {0x04030201}};
    for (int i = 0; i < 300; i++)
        table[i] = 3 * i;
    memset(long_text, 'x', sizeof long_text - 1);
    huge = -((__int128)1 << 100);
    per_thread += file_static & 1;
    inspect(&first, table, 2, 4, &last);
    reals(0.1F, -1.5, 3.25L, NAN);
    return 0;
}
