/* Prints who runs it. */
#include <unistd.h>

#include "check.h"

int main(void)
{
    CHECK(getuid() == geteuid());
    printf("%d\n", (int)getuid());
    return 0;
}
