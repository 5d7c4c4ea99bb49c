/* Results whose place DWARF does not give away. */
#include "check.h"

struct pair {
    long x, y;
};
struct small {
    float x, y;
};
struct padded {
    float x;
    int : 32;
};

volatile long three = 3;

#define RETURNS(attribute, kind, name)      \
    TRACED attribute struct kind name(void) \
    {                                       \
        return (struct kind){.x = three};   \
    }

RETURNS(__attribute__((ms_abi)), pair, foreign_pair)
RETURNS(__attribute__((ms_abi)), small, foreign_small)
RETURNS(, padded, foreign_padded)
RETURNS(, pair, usual_pair)
RETURNS(, small, usual_small)

TRACED void spoil(double first, double second)
{
    __asm__ volatile("" ::"x"(first), "x"(second));
}

#define CALL(name) \
    spoil(9, 9);   \
    CHECK(name().x == 3)

int main(void)
{
    CALL(foreign_pair);
    CALL(foreign_small);
    CALL(foreign_padded);
    CALL(usual_pair);
    CALL(usual_small);
    return 0;
}
