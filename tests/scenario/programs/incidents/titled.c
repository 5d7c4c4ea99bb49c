/* Writes a title over its arguments, as servers do, and waits. */
#include <stdio.h>
#include <string.h>

int main(int count, char **words)
{
    char *end = strchr(words[count - 1], 0);
    memset(words[0], 0, (size_t)(end - words[0]));
    strcpy(words[0], "titled: idle");
    puts("ready");
    fflush(stdout);
    return getchar() != EOF;
}
