/* Plays the scene that argv[1] names. */
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "duel.h"

pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t never = PTHREAD_COND_INITIALIZER;
sem_t tickets;

TRACED static void pass(void *lock)
{
    CHECK(pthread_mutex_lock(lock) == 0);
    CHECK(pthread_mutex_unlock(lock) == 0);
}

static pthread_t waiter;

/* Each ends by jumping to pthread_mutex_unlock, so its frame is gone by then. */
#define HOLDER(name, ms)                       \
    TRACED static void name(struct duel *duel) \
    {                                          \
        pthread_mutex_lock(duel->lock);        \
        waiter = begin_duel(duel, ms);         \
        pthread_mutex_unlock(duel->lock);      \
    }

HOLDER(hold_long, 30)
HOLDER(hold_briefly, 1)

TRACED static void hold_for_nobody(void)
{
    pthread_mutex_lock(&left);
    usleep(50000);
    pthread_mutex_unlock(&left);
}

TRACED static void request(int number, struct duel *duel, void (*hold)(struct duel *))
{
    (void)number;
    hold(duel);
    pthread_join(waiter, NULL);
}

static void ranking(void)
{
    struct duel slow = {.lock = &left, .wait = pass}, quick = slow;
    for (int i = 0; i < 100000; i++)
        pass(&left);
    request(1, &slow, hold_long);
    for (int i = 0; i < 3; i++)
        request(2, &quick, hold_briefly);
    hold_for_nobody();
    print_duel("hold_long", &slow);
    print_duel("hold_briefly", &quick);
}

static uint64_t all_waits_ns, all_holds_ns;

static void *crowd_in(void *unused)
{
    for (int i = 0; i < 20000; i++) {
        uint64_t asked = now();
        pthread_mutex_lock(&left);
        uint64_t got = now();
        if (i % 500 == 0)
            usleep(500);
        all_waits_ns += got - asked;
        all_holds_ns += now() - got;
        pthread_mutex_unlock(&left);
    }
    return unused;
}

static void crowd(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, crowd_in, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    printf("{\"wait_ns\": %lu, \"hold_ns\": %lu}\n", all_waits_ns, all_holds_ns);
}

static int tids[6];
static pthread_barrier_t both;

static void cross(int number, pthread_mutex_t *first, pthread_mutex_t *second)
{
    tids[number] = own_tid();
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(second);
}

TRACED static void *go_right(void *unused)
{
    cross(0, &left, &right);
    BARRIER();
    return unused;
}

TRACED static void *go_left(void *unused)
{
    cross(1, &right, &left);
    BARRIER();
    return unused;
}

/* Says when it is stuck. With `is_watched`, it then stays until its input ends. */
static void deadlock(int is_watched)
{
    pthread_barrier_init(&both, NULL, 2);
    pthread_create(&waiter, NULL, go_right, NULL);
    pthread_create(&waiter, NULL, go_left, NULL);
    await_sleep(&tids[0], &right);
    await_sleep(&tids[1], &left);
    printf("[%d, %d]\n", tids[0], tids[1]);
    fflush(stdout);
    usleep(50000);
    while (is_watched && getchar() != EOF)
        ;
}

#define BLOCKED(name, number, ...)         \
    TRACED static void *name(void *unused) \
    {                                      \
        tids[number] = own_tid();          \
        __VA_ARGS__;                       \
        BARRIER();                         \
        return unused;                     \
    }

BLOCKED(want_mutex, 0, pass(&left))
BLOCKED(want_to_read, 1, pthread_rwlock_rdlock(&table), pthread_rwlock_unlock(&table))
BLOCKED(want_to_write, 2, pthread_rwlock_wrlock(&table), pthread_rwlock_unlock(&table))
BLOCKED(want_ticket, 3, sem_wait(&tickets))
BLOCKED(idle, 4, pthread_mutex_lock(&right), pthread_cond_wait(&never, &right))

/* Holds locks that others wait for, until it is given a line. */
TRACED static void held(void)
{
    void *(*const wants[])(void *) = {want_mutex, want_to_read, want_to_write, want_ticket};
    const void *const locks[] = {&left, &table, &table, &tickets};
    pthread_t threads[4];
    sem_init(&tickets, 0, 0);
    pthread_mutex_lock(&left);
    pthread_rwlock_wrlock(&table);
    pthread_create(&waiter, NULL, idle, NULL);
    for (int i = 0; i < 4; i++) {
        pthread_create(&threads[i], NULL, wants[i], NULL);
        await_sleep(&tids[i], locks[i]);
    }
    while (!tids[4] || pthread_mutex_trylock(&right))
        usleep(1000);
    pthread_mutex_unlock(&right);
    puts("held");
    fflush(stdout);
    getchar();
    pthread_mutex_unlock(&left);
    pthread_rwlock_unlock(&table);
    sem_post(&tickets);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    BARRIER();
}

/* The child maps the lock at another address. Each process also has a `left` of its own. */
static void shared(void)
{
    int file = open("shared", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(file >= 0 && ftruncate(file, 4096) == 0);
    struct page {
        struct duel duel;
        pthread_mutex_t lock;
    } *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0),
      *alias = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&page->lock, &attributes);
    page->duel = (struct duel){.lock = &alias->lock, .wait = pass};
    pthread_mutex_lock(&page->lock);
    pthread_mutex_lock(&left);
    pid_t child = fork();
    pthread_mutex_unlock(&left);
    if (!child) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
        for (int i = 0; i < 7; i++)
            pass(&left);
        challenge(&page->duel);
        _exit(0);
    }
    keep_waiting(&page->duel, 5);
    pthread_mutex_unlock(&page->lock);
    CHECK(waitpid(child, NULL, 0) == child);
    print_duel("shared", &page->duel);
}

static void reuse(void)
{
    pthread_mutex_t *lock = malloc(sizeof *lock);
    for (int life = 1; life <= 3; life++) {
        pthread_mutex_init(lock, NULL);
        for (int i = 0; i < life * 10000; i++)
            pass(lock);
        pthread_mutex_destroy(lock);
    }
    printf("\"%p\"\n", (void *)lock);
}

static void named(void)
{
    char names[2][32];
    for (int i = 0; i < 2; i++) {
        snprintf(names[i], sizeof names[i], "/sonde-test-%d-%d", getpid(), i);
        CHECK(sem_close(sem_open(names[i], O_CREAT | O_EXCL, 0600, 5)) == 0);
    }
    for (int i = 0; i < 2; i++) {
        sem_t *semaphore = sem_open(names[i], 0);
        sem_unlink(names[i]);
        for (int taken = 0; taken <= i; taken++)
            CHECK(sem_wait(semaphore) == 0 && sem_post(semaphore) == 0);
        printf("\"%p\"\n", (void *)semaphore);
        sem_close(semaphore);
    }
}

static void many(void)
{
    enum {
        COUNT = 3000
    };
    static pthread_mutex_t locks[COUNT];
    for (int i = 0; i < 30 * COUNT; i++)
        pass(&locks[i / 3 % COUNT]);
}

static volatile long ticks;

static void tick(int signal)
{
    (void)signal;
    sem_post(&tickets);
    ticks++;
}

static void pestered(void)
{
    sem_init(&tickets, 0, 0);
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    long passes = 0, taken = 0;
    for (; ticks < 1000; passes++) {
        pass(&left);
        taken += passes % 64 == 0 && sem_trywait(&tickets) == 0;
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("{\"left\": %ld, \"tickets\": %ld}\n", passes, taken);
}

TRACED static void *die_holding(void *lock)
{
    pthread_mutex_lock(lock);
    return NULL;
}

static void mishaps(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&right, &attributes);
    pthread_create(&waiter, NULL, die_holding, &right);
    pthread_join(waiter, NULL);
    CHECK(pthread_mutex_lock(&right) == EOWNERDEAD && pthread_mutex_consistent(&right) == 0);
    pthread_mutex_unlock(&right);

    sem_init(&tickets, 0, 0);
    pthread_create(&waiter, NULL, want_ticket, NULL);
    await_sleep(&tids[3], &tickets);
    pthread_cancel(waiter);
    pthread_join(waiter, NULL);
}

enum {
    FUTEX_WAIT_PRIVATE = 128,
    FUTEX_WAKE_PRIVATE
}; /* musl-gcc has no kernel headers */

int handmade;

TRACED static void wait_for_handmade(void *word)
{
    while (__atomic_load_n((int *)word, __ATOMIC_SEQ_CST))
        syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 1, NULL, NULL, 0);
}

TRACED static void print_to(void *lock)
{
    (void)lock;
    fputs("", stderr);
    fflush(stderr);
    BARRIER();
}

/* With `is_watched`, the first lock is held until a line is read. */
static void futexes(int is_watched)
{
    struct duel own = {.lock = &handmade, .wait = wait_for_handmade};
    handmade = 1;
    waiter = begin_duel(&own, 5);
    if (is_watched) {
        puts("held");
        fflush(stdout);
        getchar();
    }
    __atomic_store_n(&handmade, 0, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &handmade, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    pthread_join(waiter, NULL);
    print_duel("wait_for_handmade", &own);
#ifdef __GLIBC__
    struct duel inner = {.lock = stderr->_lock, .wait = print_to};
    flockfile(stderr);
    waiter = begin_duel(&inner, 5);
    funlockfile(stderr);
    pthread_join(waiter, NULL);
    print_duel("print_to", &inner);
#endif
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"ranking", ranking}, {"crowd", crowd},       {"held", held},
                  {"shared", shared},   {"reuse", reuse},       {"named", named},
                  {"many", many},       {"pestered", pestered}, {"mishaps", mishaps}};
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    if (strcmp(argv[1], "deadlock") == 0)
        deadlock(argc > 2);
    if (strcmp(argv[1], "futexes") == 0)
        futexes(argc > 2);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
    return 0;
}
