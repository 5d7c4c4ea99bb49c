/* Two families of calls at the same stack pointers, in an order that no ring's size divides. */
#include "check.h"

#define FAMILY(name)                           \
    TRACED void name##_child(void)             \
    {                                          \
        for (volatile int i = 0; i < 20; i++)  \
            ;                                  \
    }                                          \
    TRACED void name##_parent(void)            \
    {                                          \
        for (volatile int i = 0; i < 100; i++) \
            name##_child();                    \
    }

FAMILY(red)
FAMILY(blue)

int main(int count, char **arguments)
{
    for (int left = count > 1 ? atoi(arguments[1]) : 0; left; left--)
        (rand() % 2 ? red_parent : blue_parent)();
    return 0;
}
