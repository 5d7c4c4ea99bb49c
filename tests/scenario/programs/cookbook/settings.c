/* Reads a few settings, and crashes at the one that has no value. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) static const char *find_value(const char *line)
{
    return strchr(line, '=');
}

__attribute__((noinline)) static int read_setting(const char *line)
{
    const char *value = find_value(line);
    return value[1] ? atoi(value + 1) : 0;
}

int main(void)
{
    static const char *const lines[] = {"width=80", "height=24", "depth"};
    for (int i = 0; i < 3; i++)
        printf("%d\n", read_setting(lines[i]));
    return 0;
}
