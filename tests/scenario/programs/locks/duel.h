/*
 * One thread holds a lock until another sleeps on it, and for a while longer. The program times
 * both sides, so the true wait lies between two figures that it prints, however loaded the machine
 * is.
 */
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

enum {
    MS = 1000000,
    LOCK_SIZE = 32
};

struct duel {
    void *lock;
    int tid;           /* of the waiter, once it has started */
    uint64_t least_ns; /* for which the holder saw it asleep */
    uint64_t most_ns;  /* by the waiter's own clock */
    void (*wait)(void *lock);
};

static inline uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000 * MS + (uint64_t)time.tv_nsec;
}

static inline struct timespec in_ms(long ms)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    long ns = time.tv_nsec + ms % 1000 * MS;
    time.tv_sec += ms / 1000 + ns / (1000 * MS);
    time.tv_nsec = ns % (1000 * MS);
    return time;
}

static inline int own_tid(void)
{
    return (int)syscall(SYS_gettid);
}

/* Until a thread sleeps in a futex that is part of this lock, or in any for NULL. */
static inline void await_sleep(const int *tid, const void *lock)
{
    for (;; usleep(200)) {
        char path[64];
        long number = 0;
        unsigned long futex = 0;
        int id = __atomic_load_n(tid, __ATOMIC_SEQ_CST);
        snprintf(path, sizeof path, "/proc/%d/syscall", id);
        FILE *file = id ? fopen(path, "r") : NULL;
        if (!file)
            continue;
        int count = fscanf(file, "%ld %lx", &number, &futex);
        fclose(file);
        if (count == 2 && number == SYS_futex && (!lock || futex - (unsigned long)lock < LOCK_SIZE))
            return;
    }
}

static inline void *challenge(void *data)
{
    struct duel *duel = (struct duel *)data;
    __atomic_store_n(&duel->tid, own_tid(), __ATOMIC_SEQ_CST);
    uint64_t start = now();
    duel->wait(duel->lock);
    duel->most_ns += now() - start;
    return NULL;
}

static inline void keep_waiting(struct duel *duel, int ms)
{
    await_sleep(&duel->tid, duel->lock);
    uint64_t start = now();
    usleep(1000 * ms);
    duel->least_ns += now() - start;
}

/* With the lock held: starts the waiter, and keeps it waiting. */
static inline pthread_t begin_duel(struct duel *duel, int ms)
{
    pthread_t thread;
    duel->tid = 0;
    CHECK(pthread_create(&thread, NULL, challenge, duel) == 0);
    keep_waiting(duel, ms);
    return thread;
}

static inline void print_duel(const char *name, const struct duel *duel)
{
    printf("{\"name\": \"%s\", \"address\": \"%p\", \"least_ns\": %llu, \"most_ns\": %llu}\n", name,
           duel->lock, (unsigned long long)duel->least_ns, (unsigned long long)duel->most_ns);
    fflush(stdout);
}
