/* A marker with two arguments. */
#include <sys/sdt.h>

int main(int count, char **words)
{
    DTRACE_PROBE2(shop, order__start, count, words[0]);
    return 0;
}
