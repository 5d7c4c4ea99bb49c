/* Calls into the C library in every way that compilers have, and prints how often. */
#include "check.h"

#include <setjmp.h>
#include <string.h>
#include <unistd.h>

static jmp_buf back;
static const char *volatile words[] = {"", "a", "four"};
static volatile int total;
static int (*volatile pointer)(int);

TRACED static long by_tail_call(const char *text)
{
    return strtol(text, NULL, 16);
}

/* clang -Os makes this a conditional jump. */
TRACED static void sometimes(unsigned seed)
{
    if (seed % 4 == 0)
        srand(seed);
}

/* The instruction after the call is reached without it too. */
TRACED static void around(int number)
{
    if (number % 2)
        getppid();
    total++;
}

TRACED static int compare(const void *first, const void *second)
{
    getuid();
    return *(const int *)first - *(const int *)second;
}

TRACED static void jump_back(void)
{
    if (!_setjmp(back))
        _longjmp(back, 1);
    BARRIER();
}

int main(int argc, char **argv)
{
    char text[32];
    int pair[] = {2, 1};
    for (int i = 0; i < 12; i++) {
        total += (int)strlen(words[i % 3]);
        total += (int)by_tail_call("ff");
        sometimes((unsigned)i);
        around(i);
    }
    qsort(pair, 2, sizeof *pair, compare);
    jump_back();
    snprintf(text, sizeof text, "%d%d%d%d%d", argc, 2, 3, 44, 55);
    pointer = close;
    CHECK(pointer(-1) < 0 && close(-2) < 0);
    puts(text);
    exit(!argv);
}
