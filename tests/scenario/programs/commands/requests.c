/* Handles ten requests, each of which has two parts to parse. */
#include "check.h"

volatile int total;

TRACED void parse(int part)
{
    total += part;
}

TRACED void handle(int id)
{
    parse(id);
    parse(id + 1);
    total++;
}

int main(void)
{
    for (int id = 0; id < 10; id++)
        handle(id);
    return 0;
}
