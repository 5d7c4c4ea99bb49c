/* Calls strlen argv[1] times. */
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    static const char *volatile text = "";
    size_t total = 0;
    for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i > 0; i--)
        total += strlen(text);
    return total != 0;
}
