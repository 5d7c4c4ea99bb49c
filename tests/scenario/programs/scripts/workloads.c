/*
 * Work for the scripts of tools/ to see. The argument chooses which. Most of it is done in threads
 * and in a fork too, and the program prints what it has done.
 */
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <spawn.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

/* Shared with the forks. */
static struct {
    _Atomic long calls, failures;
} * totals;

static void *run_job(void *job)
{
    ((void (*)(void))job)();
    return NULL;
}

static void in_two_threads(void (*job)(void))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run_job, job) == 0);
    job();
    CHECK(pthread_join(thread, NULL) == 0);
}

static void wait_for(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* Four times: in two threads of each of two processes. */
static void everywhere(void (*job)(void))
{
    pid_t child = fork();
    in_two_threads(job);
    if (!child)
        _exit(0);
    wait_for(child);
}

TRACED int descend(int depth)
{
    totals->calls++;
    if (depth)
        descend(depth - 1);
    BARRIER();
    return depth;
}

TRACED void nap(void)
{
    usleep(3000);
    BARRIER();
}

TRACED void recurse_and_nap(void)
{
    for (int i = 0; i < 50; i++)
        descend(3);
    nap();
    BARRIER();
}

static void calls(void)
{
    everywhere(recurse_and_nap);
    printf("%ld\n", totals->calls);
}

/* Calls once for each byte of its input. */
static void on_request(void)
{
    puts("ready");
    while (getchar() != EOF)
        descend(0);
    printf("%ld\n", totals->calls);
}

static void *volatile kept;

TRACED void lose(size_t size)
{
    kept = malloc(size);
}

TRACED void grow_and_lose(void)
{
    kept = malloc(10);
    kept = realloc(kept, 300000);
    volatile size_t too_much = (size_t)1 << 62;
    CHECK(!realloc(kept, too_much));
}

TRACED void borrow(void)
{
    void *volatile block = calloc(7, 1000);
    free(block);
}

static void allocate(void)
{
    for (size_t size = 100; size <= 500; size += 100)
        lose(size);
    grow_and_lose();
    borrow();
}

static void heap(void)
{
    /* The child frees its copy of this block, and the parent keeps its own. */
    lose(77);
    pid_t child = fork();
    if (!child) {
        free(kept);
        _exit(0);
    }
    wait_for(child);
    in_two_threads(allocate);
}

static void use_files(void)
{
    static char bytes[5000];
    int fd = open("/dev/zero", O_RDWR);
    CHECK(read(fd, bytes, 100) == 100 && read(fd, bytes, 5000) == 5000 && write(fd, bytes, 7) == 7);
    CHECK(pwrite(fd, bytes, 9, 0) == 9 && read(-1, bytes, 1) < 0);
    CHECK(!fopen("missing/a/path/that/is/longer/than/the/sixty-four/bytes/of/a/usual/string", "r"));
    CHECK(openat(AT_FDCWD, "/dev/null/x", O_RDONLY) < 0 && opendir("/dev") && !opendir("missing"));
    CHECK(mkdir("/dev", 0700) < 0 && unlink("missing") < 0 && access("missing", R_OK) < 0);
}

static void files(void)
{
    everywhere(use_files);
}

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

TRACED void take_table(void)
{
    pthread_mutex_lock(&table_lock);
    pthread_mutex_unlock(&table_lock);
    BARRIER();
}

/* Returns with the lock, once a new thread waits for it. */
static pthread_t block_a_thread(void)
{
    pthread_t thread;
    pthread_mutex_lock(&table_lock);
    CHECK(pthread_create(&thread, NULL, run_job, take_table) == 0);
    while (*(volatile int *)&table_lock != 2) /* glibc's mark of a waiter */
        sched_yield();
    return thread;
}

static void contend(void)
{
    for (int i = 0; i < 3; i++) {
        pthread_t thread = block_a_thread();
        nap();
        pthread_mutex_unlock(&table_lock);
        CHECK(pthread_join(thread, NULL) == 0);
        totals->calls++;
    }
    printf("%ld\n", totals->calls);
}

static void hang(void)
{
    block_a_thread();
    nap();
    puts("stuck");
    for (;;)
        pause();
}

static void try_to_connect(const void *address, socklen_t size, const char *name)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    if (fd >= 0)
        printf("%s: %s\n", name, strerror(connect(fd, address, size) ? errno : 0));
}

/* Binds a socket, and fills in the port that the kernel chose. */
static int bound(void *address, socklen_t size)
{
    int fd = socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    return bind(fd, address, size) || getsockname(fd, address, &size) ? -1 : fd;
}

static void connections(void)
{
    char name[200];
    struct sockaddr_in inet = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = bound(&inet, sizeof inet);
    sprintf(name, "127.0.0.1:%d", ntohs(inet.sin_port));
    try_to_connect(&inet, sizeof inet, name);
    CHECK(listen(fd, 1) == 0);
    try_to_connect(&inet, sizeof inet, name);

    struct sockaddr_in6 inet6 = {AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    if (bound(&inet6, sizeof inet6) >= 0) {
        sprintf(name, "[::1]:%d", ntohs(inet6.sin6_port));
        try_to_connect(&inet6, sizeof inet6, name);
    }

    struct sockaddr_un local = {AF_UNIX, "missing.socket"};
    try_to_connect(&local, sizeof local, local.sun_path);
    int length = sprintf(name, "@workloads-%d", getpid());
    memset(local.sun_path, 'x', sizeof local.sun_path);
    memcpy(local.sun_path, name, length);
    local.sun_path[0] = 0;
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + length;
    CHECK(listen(bound(&local, size), 1) == 0);
    try_to_connect(&local, size, name);
}

static void programs(void)
{
    pid_t child;
    CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", "spawned", NULL}, NULL) ==
          0);
    wait_for(child);
    CHECK(system("exec /bin/true by the shell") == 0);
    execl("missing", "missing", NULL);
    execl("/bin/true", "true", "last", NULL);
}

static void write_often(void)
{
    int fd = open("/dev/null", O_WRONLY);
    for (int i = 0; i < 250; i++, totals->calls++) {
        errno = 0;
        ssize_t written = pwrite(fd, "x", 1, 0);
        CHECK(written == 1 || (written == -1 && errno == ENOSPC));
        totals->failures += written < 0;
    }
}

static void writes(void)
{
    everywhere(write_often);
    printf("%ld %ld\n", totals->calls, totals->failures);
}

/* Prints what each call returns, and how many milliseconds it takes. */
static void timed(void)
{
    for (int i = 0; i < 4; i++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        int result = descend(0);
        clock_gettime(CLOCK_MONOTONIC, &end);
        printf("%d %f\n", result,
               (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6);
    }
}

static void threads(void)
{
    in_two_threads(nap);
    in_two_threads(nap);
    printf("%d\n", getpid());
}

static void lookups(void)
{
    struct addrinfo *found;
    CHECK(getaddrinfo("localhost", NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) == 0);
    CHECK(gethostbyname("localhost") && gethostbyname2("127.0.0.1", AF_INET));
    printf("%d\n", getpid());
}

int main(int argc, char **argv)
{
#define MODE(function)      \
    {                       \
#function, function \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {MODE(calls),   MODE(on_request), MODE(heap),        MODE(files),
                 MODE(contend), MODE(hang),       MODE(connections), MODE(programs),
                 MODE(writes),  MODE(timed),      MODE(threads),     MODE(lookups)};
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    setvbuf(stdout, NULL, _IONBF, 0);
    totals = mmap(NULL, sizeof *totals, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; argc == 2 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) == 0) {
            modes[i].run();
            return 0;
        }
    }
    return 2;
}
