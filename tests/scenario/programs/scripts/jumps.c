/*
 * jumps FIRST SECOND: `onward` jumps into each of those two libraries in turn, which are loaded and
 * unloaded three times. It prints the sum of the results, and how many of them there were.
 */
#include <dlfcn.h>

#include "check.h"

static long calls, sum;

TRACED int onward(int (*function)(int), int value)
{
    return function(value);
}

static void use(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    int (*function)(int) = (int (*)(int))dlsym(library, name);
    for (int i = 0; i < 5; i++, calls++)
        sum += onward(function, i);
    /* This return is not one of `onward`. */
    CHECK(function(1000) > 0 && dlclose(library) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    for (int i = 0; i < 3; i++) {
        use(argv[1], "twice");
        use(argv[2], "thrice");
    }
    printf("calls=%ld sum=%ld\n", calls, sum);
    return 0;
}
