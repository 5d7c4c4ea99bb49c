/* Loads and unloads two libraries in turn, three times each. */
#include <dlfcn.h>

#include "check.h"

static void *use(const char *path, const char *name, int factor)
{
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    int (*function)(int) = (int (*)(int))dlsym(library, name);
    for (int i = 0; i < factor; i++)
        CHECK(function(i) == i * factor);
    Dl_info where;
    CHECK(dladdr((void *)function, &where) && dlclose(library) == 0);
    return where.dli_fbase;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int reused = 0;
    for (int i = 0; i < 3; i++) {
        void *first = use(argv[1], "twice", 2);
        reused += use(argv[2], "thrice", 3) == first;
    }
    puts(reused ? "an address was reused" : "no address was reused");
    return 0;
}
