/* Calls the library that it was linked with, or else the one that it is told to load. */
#include "check.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

long of_the_program = 50;
static int (*step)(int by);

TRACED static void after_step(void)
{
    BARRIER();
}

static void *run(void *by)
{
    step((int)(long)by);
    errno = (int)(long)by;
    after_step();
    return NULL;
}

#ifdef LOADS
static void prepare(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    step = dlsym(library, "library_step");
    *(int *)dlsym(library, "taken_over") = 5;
}
#else
extern int taken_over;
int library_step(int by);

TRACED static int hand_over(int by)
{
    return library_step(by);
}

static void prepare(const char *path)
{
    (void)path;
    step = hand_over;
    taken_over = 5;
}
#endif

int main(int count, char **words)
{
    pthread_t thread;
    prepare(words[count - 1]);
    run((void *)1);
    pthread_create(&thread, NULL, run, (void *)2);
    return pthread_join(thread, NULL);
}
