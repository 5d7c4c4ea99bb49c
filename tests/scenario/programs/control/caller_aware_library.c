/* Only this library's runpath leads to its neighbour, and only after it is there another answer. */
#include <dlfcn.h>

#include "check.h"

int answer(void)
{
    return -1;
}

static int ask(void *handle)
{
    int (*function)(void) = (int (*)(void))dlsym(handle, "answer");
    CHECK(function);
    return function();
}

TRACED int load_neighbour(void)
{
    void *neighbour = dlopen("libneighbour.so", RTLD_NOW);
    CHECK(neighbour);
    return ask(neighbour);
}

TRACED int next_answer(void)
{
    return ask(RTLD_NEXT);
}
