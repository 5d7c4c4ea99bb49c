/* Each kind of tail call ten times; or, with an argument, a chain of that many. */
#include "check.h"

int target(int), direct(int), conditional(int), indirect(int, int (*)(int));
int through_plt(void), through_got(void), itself(int), ping(long);

TRACED void settled(void)
{
    BARRIER();
}

int main(int argc, char **argv)
{
    if (argc > 1)
        CHECK(ping(atol(argv[1])) == 7);
    for (int i = 0; argc == 1 && i < 10; i++) {
        CHECK(direct(i) == i + 11);
        CHECK(conditional(i) == (i % 2 ? i + 1 : 0));
        CHECK(indirect(i, target) == i + 1);
        CHECK(through_plt() == 42);
        CHECK(through_got() == 42);
        CHECK(itself(3) == 0);
        CHECK(target(i) == i + 1);
    }
    settled();
    return 0;
}
