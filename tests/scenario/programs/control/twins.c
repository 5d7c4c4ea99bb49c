/* One function under three names, and two that the linker folds into one. */
#include "check.h"

TRACED int twin_named(int value)
{
    return value * 5 + 1;
}

int __twin_alias(int) __attribute__((alias("twin_named")));
int _twin_weak(int) __attribute__((weak, alias("twin_named")));

TRACED int twin_left(int value)
{
    return value * 7 + 2;
}

TRACED int twin_right(int value)
{
    return value * 7 + 2;
}

int main(void)
{
    int (*volatile functions[])(int) = {twin_named, __twin_alias, _twin_weak, twin_left,
                                        twin_right};
    CHECK(functions[3] == functions[4]);
    for (int i = 0; i < 5; i++)
        CHECK(functions[i](1) == (i < 3 ? 6 : 9));
    return 0;
}
