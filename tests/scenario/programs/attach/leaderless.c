/*
 * The main thread ends, and two others go on. One ends at the first line of stdin, and the other
 * executes the arguments at the second. The first says its id.
 */
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "check.h"

static pthread_t leader, first;

TRACED void work(void)
{
    CHECK(getchar() == '\n');
}

static void *end(void *unused)
{
    CHECK(pthread_join(leader, NULL) == 0);
    printf("%d\n", gettid());
    fflush(stdout);
    work();
    return unused;
}

static void *execute(void *arguments)
{
    CHECK(pthread_join(first, NULL) == 0);
    work();
    execv(*(char **)arguments, arguments);
    abort();
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    pthread_t second;
    leader = pthread_self();
    CHECK(argc > 1 && pthread_create(&first, NULL, end, NULL) == 0);
    CHECK(pthread_create(&second, NULL, execute, argv + 1) == 0);
    pthread_exit(NULL);
}
