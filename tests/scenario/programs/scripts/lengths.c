/* Has libc's strlen, which is an indirect function, measure one marked text of each length. */
#include <string.h>

#include "check.h"

int main(void)
{
    static char text[200];
    for (size_t length = 1; length < sizeof text; length++) {
        text[length - 1] = '#';
        const char *volatile unknown = text;
        CHECK(strlen(unknown) == length);
    }
    return 0;
}
