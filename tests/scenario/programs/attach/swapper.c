/*
 * Keeps putting argv[1], which it may only read, in place of the next file that it is made to open,
 * in the hope that a tracer with more privilege takes that for its own and writes to it.
 */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "check.h"

static int victim;

static void *swap(void *unused)
{
    for (;;)
        if (fcntl(victim + 1, F_GETFD) >= 0) {
            dup2(victim, victim + 1);
            while (fcntl(victim + 1, F_GETFD) >= 0)
                continue;
        }
    return unused;
}

TRACED void *rest(void *unused)
{
    usleep(200000);
    return unused;
}

/* Beyond the first few threads, the tracer needs new memory while the others run. */
int main(int argc, char **argv)
{
    CHECK(argc == 2 && setuid(65534) == 0);
    victim = open(argv[1], O_RDONLY);
    CHECK(victim >= 0);
    pthread_t thread;
    for (int i = 0; i < 100; i++)
        CHECK(pthread_create(&thread, NULL, i ? rest : swap, NULL) == 0);
    return 0;
}
