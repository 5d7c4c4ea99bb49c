/* Copies text with functions that an allocator may replace. */
#include <stdlib.h>
#include <string.h>

#include "check.h"

char *volatile text = "eleven long", *volatile kept;

TRACED static void copy(void)
{
    kept = strdup(text);
    free(kept);
    kept = strndup(text, 2);
}

int main(void)
{
    for (int i = 0; i < 100; i++)
        copy();
    return 0;
}
