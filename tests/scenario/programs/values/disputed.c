/* Parameters that compilers pass, or describe, each in their own way. */
#include "check.h"

struct flexible {
    int count;
    double rest[];
};

struct counted {
    _Atomic int owners;
    int id;
};

struct quad {
    __float128 value;
};

TRACED int take_flexible(struct flexible first, int last)
{
    return first.count + last;
}

TRACED int take_counted(struct counted first, int last)
{
    return first.id + last;
}

TRACED int take_quad(struct quad first, double last)
{
    return (int)((double)first.value + last);
}

TRACED int corner(int rows, int columns, int grid[rows][columns])
{
    return grid[1][1]; /* corner */
}

TRACED int with_array(int size)
{
    int grid[size][size];
    grid[1][1] = 5;
    return corner(size, size, grid);
}

int main(void)
{
    struct counted counted = {1, 2};
    CHECK(take_flexible((struct flexible){3}, 7) == 10 && take_counted(counted, 7) == 9);
    CHECK(take_quad((struct quad){1}, 7) == 8 && with_array(3) == 5);
    return 0;
}
