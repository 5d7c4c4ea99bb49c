/* One thread exits and one is cancelled, each inside frames that have destructors. */
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "check.h"

static int cleaned;
static sem_t waiting;
static volatile bool really = true;

extern "C" {

TRACED void cleanup()
{
    cleaned++;
}

struct Guard {
    ~Guard()
    {
        cleanup();
    }
};

TRACED void leave()
{
    if (really)
        pthread_exit(&cleaned);
}

TRACED void linger()
{
    sem_post(&waiting);
    while (really)
        pause();
}

TRACED void *guarded(void *action)
{
    Guard guard;
    reinterpret_cast<void (*)()>(action)();
    return nullptr;
}
}

int main()
{
    pthread_t thread;
    void *result;
    sem_init(&waiting, 0, 0);

    CHECK(pthread_create(&thread, nullptr, guarded, reinterpret_cast<void *>(leave)) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == &cleaned && cleaned == 1);

    CHECK(pthread_create(&thread, nullptr, guarded, reinterpret_cast<void *>(linger)) == 0);
    CHECK(sem_wait(&waiting) == 0 && pthread_cancel(thread) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED && cleaned == 2);
}
