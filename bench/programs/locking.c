/* Takes and releases a lock of its own in each of argv[2] threads, argv[1] times in all. */
#include <pthread.h>

#include "check.h"

static long pairs;

static void *lock_all(void *unused)
{
#ifdef RWLOCK
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    for (long i = pairs; i > 0; i--) {
        pthread_rwlock_rdlock(&lock);
        pthread_rwlock_unlock(&lock);
    }
#else
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    for (long i = pairs; i > 0; i--) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
#endif
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int count = atoi(argv[2]);
    pairs = atol(argv[1]) / count;
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, lock_all, NULL) == 0);
    for (int i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    return 0;
}
