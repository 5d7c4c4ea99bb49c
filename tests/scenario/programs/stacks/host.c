/* Loads, calls and unloads each library in turn, so that they share an address. */
#include "check.h"

#include <dlfcn.h>

TRACED void target(void)
{
    BARRIER();
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        CHECK(library);
        ((void (*)(void (*)(void)))dlsym(library, "enter"))(target);
        dlclose(library);
    }
    return 0;
}
