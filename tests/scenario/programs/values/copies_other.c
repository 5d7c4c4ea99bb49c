#include "check.h"

static int level = 100;

TRACED static int namesake(int value)
{
    return value * level++;
}

int other_file(int value)
{
    return namesake(value) + namesake(value) + namesake(value);
}
