/* Prints how often each of some conditions holds at one line, as C itself decides. */
#include "check.h"

#include <stdint.h>

struct item {
    int key;
    unsigned bits : 5;
    const char *name;
};

#define CONDITIONS(X)                                              \
    X(i > 100)                                                     \
    X(i <= -3 || i == 77)                                          \
    X(i > -20 && i < 20 && i != 0)                                 \
    X(!(i < 5) && !(small == 3 || small > 99))                     \
    X((i & 6) == 0)                                                \
    X(i & 64)                                                      \
    X(small < -5)                                                  \
    X(byte > 200)                                                  \
    X(byte != 300)                                                 \
    X(size > 4000000000)                                           \
    X(size < i)                                                    \
    X(wide >= 0x700000000)                                         \
    X(wide < -1)                                                   \
    X(i < small)                                                   \
    X(i % 7 == 3 || byte < 9)                                      \
    X(byte < 9 || i % 7 == 3)                                      \
    X(i / 3 * 2 - 1 > byte >> 2)                                   \
    X((unsigned char)i == 255)                                     \
    X(-i > ~small)                                                 \
    X(real > 2.5)                                                  \
    X(real * 2 != i / 2)                                           \
    X((float)real * 0.1f == 0.3f)                                  \
    X((float)i * 0.1f == (float)i / 10)                            \
    X((float)size == size)                                         \
    X((unsigned long)(real * real * 3e15) > 12000000000000000000u) \
    X((int)real == 3)                                              \
    X(item->key + item->bits < 12)                                 \
    X(item->name && item->name[1] == 'w')                          \
    X(i > 0 ? i & 1 : i < -90)

#define TEXT(condition) #condition,
#define COUNT(condition) counts[at++] += !!(condition);

static const char *const texts[] = {CONDITIONS(TEXT)};
static int counts[sizeof texts / sizeof *texts];

TRACED static void judge(int i, signed char small, uint8_t byte, unsigned size, long wide,
                         double real, const struct item *item)
{
    int at = 0;
    CONDITIONS(COUNT) /* judge */
}

int main(void)
{
    static const char *const names[] = {"one", "two", NULL};
    for (int i = -300; i < 300; i++) {
        struct item item = {i % 13, (unsigned)i & 31, names[(i + 300) % 3]};
        judge(i, (signed char)(i * 3), (uint8_t)(i * 5), (unsigned)i * 7, i * 0x10000000L, i / 4.0,
              &item);
    }
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        printf("%d %s\n", counts[i], texts[i]);
    return 0;
}
