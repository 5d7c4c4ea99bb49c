/* What compilers make of a leading loop, a switch and a computed goto. */
#include "check.h"

struct node {
    struct node *next;
};

TRACED void drain(volatile int *counter)
{
    while (--*counter)
        ;
}

TRACED struct node *last(struct node *node)
{
    while (node->next)
        node = node->next;
    return node;
}

TRACED int choose(int which, int value)
{
    switch (which) {
    case 0:
        return value + 1;
    case 1:
        return value * 3;
    case 2:
        value ^= 5;
        /* fall through */
    case 3:
        return value;
    case 4:
        return -value;
    case 5:
        return value >> 1;
    case 6:
        return value * value;
    default:
        return 0;
    }
}

TRACED int interpret(const unsigned char *code)
{
    static const void *const operations[] = {&&halt, &&increment, &&twice};
    int value = 0;
    goto *operations[*code++];
increment:
    value++;
    goto *operations[*code++];
twice:
    value *= 2;
    goto *operations[*code++];
halt:
    return value;
}

int main(void)
{
    static const int chosen[] = {9, 24, 13, 8, -8, 4, 64, 0};
    struct node nodes[] = {{&nodes[1]}, {&nodes[2]}, {NULL}};
    for (int i = 0; i < 8; i++) {
        int counter = 5;
        drain(&counter);
        CHECK(counter == 0 && last(nodes) == &nodes[2]);
        CHECK(choose(i, 8) == chosen[i]);
        CHECK(interpret((const unsigned char[]){1, 2, 1, 2, 0}) == 6);
    }
    return 0;
}
