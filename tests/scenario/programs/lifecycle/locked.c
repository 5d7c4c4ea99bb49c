/* Locks its memory, now and for the future, and starts threads. The status is 3 if it may not. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "check.h"

static char kept[1 << 20];
static pthread_barrier_t all_started;

TRACED void *work(void *unused)
{
    pthread_barrier_wait(&all_started);
    return unused;
}

static int is_locked(void *place)
{
    return madvise((void *)((long)place & -4096L), 4096, MADV_DONTNEED) != 0;
}

static int lock_oddly(const char *way)
{
    if (strcmp(way, "undumpable") == 0)
        prctl(PR_SET_DUMPABLE, 0);
    else
        CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    if (mlockall(MCL_CURRENT) != 0)
        return 3;
    CHECK(is_locked(kept + sizeof kept / 2));
    CHECK(!is_locked(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)));
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return lock_oddly(argv[1]);
    enum {
        THREADS = 20
    };
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
        return 3;
    CHECK(is_locked(kept + sizeof kept / 2));
    pthread_t threads[THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_barrier_init(&all_started, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], &small, work, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    CHECK(is_locked(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)));
    return 0;
}
