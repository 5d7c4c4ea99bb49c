/* Passes a vector that fills a ymm register. */
#include "check.h"

typedef float floats __attribute__((vector_size(32)));

TRACED floats twice(floats other, floats value)
{
    return value + value + other;
}

int main(void)
{
    floats result = twice((floats){0}, (floats){1, 2, 3, 4, 5, 6, 7, 8});
    for (int i = 0; i < 8; i++)
        CHECK(result[i] == 2 * (i + 1));
    return 0;
}
