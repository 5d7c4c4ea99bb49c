/*
 * Threads that hang in the way that argv[1] names. Each prints its role and its id, and the program
 * prints "ready" once all of them have.
 */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

struct account {
    long balance;
    pthread_mutex_t lock;
};

struct account accounts[2];
pthread_mutex_t special[2];
pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t work_arrived = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t together;
static sem_t introduced;
static int never[2];

static void introduce(const char *role)
{
    printf("%s %ld\n", role, (long)syscall(SYS_gettid));
    fflush(stdout);
    sem_post(&introduced);
}

static pthread_t start(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument))
        abort();
    while (sem_wait(&introduced))
        continue;
    return thread;
}

static void ready(void)
{
    puts("ready");
    fflush(stdout);
}

static void init_mutex(pthread_mutex_t *mutex, int is_shared)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutexattr_setpshared(&attributes, is_shared);
    pthread_mutex_init(mutex, &attributes);
}

static inline __attribute__((always_inline)) void take(struct account *account)
{
    pthread_mutex_lock(&account->lock);
    account->balance++;
}

NOINLINE static void transfer(struct account *from, struct account *to)
{
    take(from);
    pthread_barrier_wait(&together);
    take(to);
    KEEP(from);
}

static void *teller(void *second)
{
    introduce(second ? "second" : "first");
    transfer(&accounts[!!second], &accounts[!second]);
    KEEP(second);
    return NULL;
}

static void *lock_plain(void *role)
{
    introduce(role);
    pthread_mutex_lock(&plain);
    return NULL;
}

static void *lock_plain_for_an_hour(void *role)
{
    pthread_mutex_lock(&accounts[0].lock);
    introduce(role);
    pthread_mutex_timedlock(&plain, &(struct timespec){time(NULL) + 3600});
    return NULL;
}

static void *lock_and_leave(void *role)
{
    pthread_mutex_lock(&accounts[1].lock);
    introduce(role);
    return NULL;
}

static void *read_table(void *role)
{
    introduce(role);
    pthread_rwlock_rdlock(&table_lock);
    return NULL;
}

static void *write_lock(void *lock)
{
    introduce(lock == &table_lock ? "table_writer" : "index_writer");
    pthread_rwlock_wrlock(lock);
    return NULL;
}

static void *await_work(void *role)
{
    static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&guard);
    introduce(role);
    for (;;)
        pthread_cond_wait(&work_arrived, &guard);
}

NOINLINE static void block(void)
{
    char byte;
    KEEP(read(never[0], &byte, 1));
}

static void *idle(void *role)
{
    introduce(role);
    block();
    KEEP(role);
    return NULL;
}

static void *spin(void *role)
{
    introduce(role);
    for (volatile unsigned long turns = 0;; turns++)
        continue;
}

NOINLINE static void recurse(int depth)
{
    char room[100];
    KEEP(room);
    depth ? recurse(depth - 1) : block();
    KEEP(room);
}

static void *deep(void *depth)
{
    introduce("deep");
    recurse((int)(intptr_t)depth);
    KEEP(depth);
    return NULL;
}

/* Its frame has no fixed size, and holds the frames of the calls that it has made before. */
NOINLINE static void poll_with_room(size_t size)
{
    int poller = epoll_create1(0);
    introduce("poller");
    struct epoll_event *events = alloca(size);
    KEEP(epoll_wait(poller, events, 1, 3600 * 1000));
}

static void *poller(void *size)
{
    poll_with_room((size_t)size);
    KEEP(size);
    return NULL;
}

static void on_signal(int signal)
{
    introduce("handler");
    block();
    KEEP(signal);
}

static void *handler(void *unused)
{
    sigaltstack(&(stack_t){.ss_sp = malloc(65536), .ss_size = 65536}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    KEEP(unused);
    return NULL;
}

struct order {
    int id;
    double price;
    short sizes[3];
};

NOINLINE static long fill(const char *customer, long amount)
{
    struct order order = {7, 2.5, {1, 2, 3}};
    long doubled = amount * 2;
    KEEP(&order);
    KEEP(doubled);
    block();
    KEEP(customer);
    KEEP(doubled);
    return amount;
}

static void *clerk(void *amount)
{
    introduce("clerk");
    KEEP(fill(strdup("Ada\033[2J"), (long)amount));
    return NULL;
}

static void *spawn_slowly(void *role)
{
    introduce(role);
    if (vfork() == 0) {
        block();
        _exit(0);
    }
    return NULL;
}

static void deadlock_with_child(void)
{
    struct account *shared =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    init_mutex(&shared[0].lock, PTHREAD_PROCESS_SHARED);
    init_mutex(&shared[1].lock, PTHREAD_PROCESS_SHARED);
    take(&shared[0]);
    if (fork() == 0) {
        take(&shared[1]);
        introduce("child");
        ready();
        take(&shared[0]);
    }
    while (!*(volatile long *)&shared[1].balance)
        usleep(1000);
    take(&shared[1]);
}

static void *lock_special(void *mutex)
{
    introduce(mutex == &special[0] ? "robust" : "inheriting");
    pthread_mutex_lock(mutex);
    return NULL;
}

static void start_special_waiter(pthread_mutex_t *mutex, int robustness, int protocol)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, robustness);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutex_lock(mutex);
    start(lock_special, mutex);
}

static void start_lock_waiters(void)
{
    pthread_mutex_lock(&plain);
    pthread_rwlock_wrlock(&table_lock);
    pthread_rwlock_rdlock(&index_lock);
    start(lock_plain, "locker");
    start(read_table, "reader");
    start(write_lock, &table_lock);
    start(write_lock, &index_lock);
    start(await_work, "worker");
    start_special_waiter(&special[0], PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE);
    start_special_waiter(&special[1], PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_INHERIT);
    start(lock_plain_for_an_hour, "patient");
}

int main(int count, char **words)
{
    const char *how = words[1];
    long number = count > 2 ? atol(words[2]) : 0;
    KEEP(pipe(never));
    sem_init(&introduced, 0, 0);
    pthread_barrier_init(&together, NULL, 2);
    init_mutex(&accounts[0].lock, PTHREAD_PROCESS_PRIVATE);
    init_mutex(&accounts[1].lock, PTHREAD_PROCESS_PRIVATE);
    if (strcmp(how, "deadlock") == 0) {
        pthread_t first = start(teller, NULL);
        start(teller, "second");
        ready();
        pthread_join(first, NULL);
    } else if (strcmp(how, "locks") == 0) {
        start_lock_waiters();
        ready();
        take(&accounts[0]);
    } else if (strcmp(how, "abandoned") == 0) {
        pthread_join(start(lock_and_leave, "leaver"), NULL);
        ready();
        take(&accounts[1]);
    } else if (strcmp(how, "twice") == 0) {
        pthread_mutex_lock(&plain);
        ready();
        pthread_mutex_lock(&plain);
    } else if (strcmp(how, "processes") == 0) {
        deadlock_with_child();
    } else if (strcmp(how, "shapes") == 0) {
        start(deep, (void *)number);
        start(poller, (void *)(3000 + number));
        start(handler, NULL);
        start(clerk, (void *)number);
    } else if (strcmp(how, "crowd") == 0) {
        while (number--)
            start(idle, "idle");
        start(spin, "spinner");
    } else if (strcmp(how, "vfork") == 0) {
        start(spawn_slowly, "spawner");
    }
    ready();
    block();
    return 0;
}
