/* Takes each kind of lock 1,000 times alone, and then has one thread wait for another on it. */
#include <errno.h>
#include <semaphore.h>
#include <threads.h>

#include "duel.h"

enum {
    ROUNDS = 1000
};

pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER, recursive, checking, robust, timed, impatient;
pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER, being_read = PTHREAD_RWLOCK_INITIALIZER;
sem_t semaphore;
mtx_t standard;
struct account {
    long balance;
    pthread_mutex_t lock;
} accounts[4];

/* The waiters and the holders keep their own frames, for the tests to find. */
#define LOCKING(name, take, give)                             \
    TRACED static void wait_for_##name(void *lock)            \
    {                                                         \
        CHECK(take == 0);                                     \
        CHECK(give(lock) == 0);                               \
    }                                                         \
    TRACED static void hold_##name(struct duel *duel, int ms) \
    {                                                         \
        void *lock = duel->lock;                              \
        CHECK(take == 0);                                     \
        pthread_t waiter = begin_duel(duel, ms);              \
        CHECK(give(lock) == 0);                               \
        pthread_join(waiter, NULL);                           \
    }

static struct timespec later;

LOCKING(mutex, pthread_mutex_lock(lock), pthread_mutex_unlock)
LOCKING(timed, pthread_mutex_timedlock(lock, &later), pthread_mutex_unlock)
LOCKING(reading, pthread_rwlock_rdlock(lock), pthread_rwlock_unlock)
LOCKING(writing, pthread_rwlock_wrlock(lock), pthread_rwlock_unlock)
LOCKING(semaphore, sem_wait(lock), sem_post)
LOCKING(standard, mtx_lock(lock), mtx_unlock)

static void fight(const char *name, void *lock, void (*hold)(struct duel *, int),
                  void (*wait)(void *))
{
    for (int i = 0; i < ROUNDS; i++)
        wait(lock);
    struct duel duel = {.lock = lock, .wait = wait};
    hold(&duel, 5);
    print_duel(name, &duel);
}

static void make(pthread_mutex_t *mutex, int type, int robustness)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robustness);
    CHECK(pthread_mutex_init(mutex, &attributes) == 0);
}

TRACED static void give_up(void *lock)
{
    struct timespec soon = in_ms(5);
    CHECK(pthread_mutex_trylock(lock) == EBUSY);
    CHECK(pthread_mutex_timedlock(lock, &soon) == ETIMEDOUT);
}

TRACED static void outlast(void)
{
    struct duel duel = {.lock = &impatient, .wait = give_up};
    pthread_t waiter;
    CHECK(pthread_mutex_trylock(&impatient) == 0);
    pthread_create(&waiter, NULL, challenge, &duel);
    pthread_join(waiter, NULL);
    pthread_mutex_unlock(&impatient);
    print_duel("impatient", &duel);
}

static int is_idle;
static uint64_t signalled_at, woken_at;

TRACED static void await_signal(void *lock)
{
    pthread_mutex_lock(lock);
    __atomic_store_n(&is_idle, 1, __ATOMIC_SEQ_CST);
    CHECK(pthread_cond_wait(&condition, lock) == 0);
    woken_at = now();
    pthread_mutex_unlock(lock);
}

/* The waiter is idle for a while, which is no contention, and then waits for the mutex. */
TRACED static void signal_and_hold(void)
{
    struct duel duel = {.lock = &guard, .wait = await_signal};
    pthread_t waiter;
    pthread_create(&waiter, NULL, challenge, &duel);
    while (!__atomic_load_n(&is_idle, __ATOMIC_SEQ_CST) || pthread_mutex_trylock(&guard))
        usleep(1000);
    usleep(20000);
    signalled_at = now();
    pthread_cond_signal(&condition);
    keep_waiting(&duel, 5);
    pthread_mutex_unlock(&guard);
    pthread_join(waiter, NULL);
    duel.most_ns = woken_at - signalled_at;
    print_duel("guard", &duel);
}

static void enter_again(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(pthread_mutex_lock(&recursive) == 0 && pthread_mutex_trylock(&recursive) == 0);
        wait_for_mutex(&recursive);
        CHECK(pthread_mutex_unlock(&recursive) == 0 && pthread_mutex_unlock(&recursive) == 0);
        CHECK(pthread_mutex_lock(&checking) == 0 && pthread_mutex_lock(&checking) == EDEADLK);
        CHECK(pthread_mutex_unlock(&checking) == 0 && pthread_mutex_unlock(&checking) == EPERM);
    }
}

int main(void)
{
    later = in_ms(600000);
    make(&recursive, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED);
    make(&checking, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED);
    make(&robust, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
    CHECK(sem_init(&semaphore, 0, 1) == 0 && mtx_init(&standard, mtx_plain) == thrd_success);
    enter_again();
    fight("plain", &plain, hold_mutex, wait_for_mutex);
    fight("recursive", &recursive, hold_mutex, wait_for_mutex);
    fight("checking", &checking, hold_mutex, wait_for_mutex);
    fight("robust", &robust, hold_mutex, wait_for_mutex);
    fight("accounts[2].lock", &accounts[2].lock, hold_mutex, wait_for_mutex);
    fight("timed", &timed, hold_timed, wait_for_timed);
    fight("written", &written, hold_writing, wait_for_reading);
    fight("being_read", &being_read, hold_reading, wait_for_writing);
    fight("semaphore", &semaphore, hold_semaphore, wait_for_semaphore);
    fight("standard", &standard, hold_standard, wait_for_standard);
    outlast();
    signal_and_hold();
    return 0;
}
